#include "engines/vllm/event_address.h"

#include <fmt/core.h>

#include "lib/base/text.h"
#include "lib/base/url.h"

namespace warmroute {

Result<EventAddress> EventAddress::parse(std::string_view text) {
  constexpr UrlScheme kTcp[] = {{"tcp", 0, false}};
  if (const Result<Url> url = Url::parse(text, kTcp)) {
    if (url->target.size() <= 1) return EventAddress{url->host, url->port};
    const int64_t replay_port = parse_integer(url->target.substr(1)).value_or(0);
    if (replay_port >= 1 && replay_port <= UINT16_MAX) {
      return EventAddress{url->host, url->port, static_cast<uint16_t>(replay_port)};
    }
  }
  return fail(fmt::format("'{}' is not tcp://HOST:PORT or tcp://HOST:PORT/REPLAY_PORT", text));
}

std::string tcp_endpoint(std::string_view host, uint16_t port) {
  return "tcp://" + join_host_port(host, port);
}

std::string_view comparable_host(std::string_view host) {
  constexpr std::string_view kMappedIpv4 = "::ffff:";
  if (host.starts_with(kMappedIpv4)) host.remove_prefix(kMappedIpv4.size());
  return equals_ignoring_case(host, "localhost") ? "127.0.0.1" : host;
}

}  // namespace warmroute
