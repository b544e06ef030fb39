#include "engines/events/event_address.h"

#include <fmt/core.h>

#include "cache_index/index.h"
#include "lib/base/text.h"
#include "lib/base/url.h"

namespace warmroute {

Result<EventAddress> parse_event_address(std::string_view text) {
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

std::vector<EventAddress> event_addresses(const EngineSpec& spec, const KvEventSettings& settings,
                                          const EngineReport& report) {
  Result<EventAddress> first = parse_event_address(spec.kv_events_address);
  // A listed address is that of the server's own first rank.
  const uint32_t offset = first ? 0 : report.first_rank;
  if (!first && settings.port) first = EventAddress{Url::parse(spec.url)->host, *settings.port};
  if (!first) {
    const bool is_asked = settings.asks_engines && !spec.ignores_event_sources;
    return is_asked ? spec.traits.event_sources : std::vector<EventAddress>();
  }
  if (!first->replay_port) first->replay_port = settings.replay_port;
  std::vector<EventAddress> ranks(std::clamp(report.ranks, 1U, kMaxRanks), *first);
  for (uint32_t rank = 0; rank < ranks.size(); ++rank) {
    ranks[rank].port += offset + rank;
    if (ranks[rank].replay_port) *ranks[rank].replay_port += offset + rank;
  }
  return ranks;
}

std::string reachable_host(std::string_view stated, std::string_view engine_host) {
  auto is_loopback = [](std::string_view host) {
    return comparable_host(host).starts_with("127.") || host == "::1";
  };
  const bool is_wildcard = stated.empty() || stated == "*" || stated == "0.0.0.0" || stated == "::";
  return std::string(is_wildcard || is_loopback(stated) ? engine_host : stated);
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
