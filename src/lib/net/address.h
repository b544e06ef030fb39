#pragma once

#include <netinet/in.h>

#include <optional>
#include <string>
#include <vector>

#include "lib/base/result.h"
#include "lib/net/descriptor.h"

namespace warmroute::http {

// An IPv4 or IPv6 address and port.
union Address {
  sockaddr_in6 v6;
  sockaddr_in v4;
  sockaddr any;

  // Nothing if `host` is a name.
  static std::optional<Address> from_literal(const std::string& host);
  // Blocks.
  static Result<std::vector<Address>> look_up(const std::string& host);

  socklen_t size() const { return any.sa_family == AF_INET ? sizeof v4 : sizeof v6; }
  uint16_t port() const { return ntohs(v4.sin_port); }
  Address with_port(uint16_t number) const;
  std::string text() const;
};

// A non-blocking TCP socket that sends at once and notices a peer that has vanished. Sockets
// accepted from it do the same. On failure errno tells why.
Descriptor open_tcp_socket(const Address& address);

}  // namespace warmroute::http
