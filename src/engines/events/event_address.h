#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engines/settings.h"
#include "fleet/snapshot.h"
#include "lib/base/result.h"

namespace warmroute {

// tcp://HOST:PORT, or tcp://HOST:PORT/REPLAY_PORT.
Result<EventAddress> parse_event_address(std::string_view text);

// Where an engine's ranks publish, by its flags or else by its own word. `report` tells the ranks
// for the flags' ports, to which each rank adds its number.
std::vector<EventAddress> event_addresses(const EngineSpec& spec, const KvEventSettings& settings,
                                          const EngineReport& report);

// The host that an engine has stated for one of its sockets, unless only the engine itself could
// use that.
std::string reachable_host(std::string_view stated, std::string_view engine_host);

// "tcp://host:port", as ZeroMQ takes it.
std::string tcp_endpoint(std::string_view host, uint16_t port);

// The form in which two spellings of one host compare equal, as far as is known without DNS.
std::string_view comparable_host(std::string_view host);

}  // namespace warmroute
