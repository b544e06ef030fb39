#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "lib/base/result.h"

namespace warmroute {

// Where the first data-parallel rank of an engine publishes. Each further rank adds 1 to the ports.
struct EventAddress {
  std::string host;
  uint16_t port = 0;
  std::optional<uint16_t> replay_port;

  // tcp://HOST:PORT, or tcp://HOST:PORT/REPLAY_PORT.
  static Result<EventAddress> parse(std::string_view text);

  bool operator==(const EventAddress&) const = default;
};

// "tcp://host:port", as ZeroMQ takes it.
std::string tcp_endpoint(std::string_view host, uint16_t port);

// The form in which two spellings of one host compare equal, as far as is known without DNS.
std::string_view comparable_host(std::string_view host);

}  // namespace warmroute
