#include "engines/vllm/event_address.h"

#include <fmt/core.h>

#include "lib/base/text.h"
#include "lib/base/url.h"

namespace warmroute {
namespace {

std::optional<uint16_t> parse_port(std::string_view text) {
  std::optional<int64_t> number = parse_integer(text);
  if (!number || *number < 1 || *number > UINT16_MAX) return std::nullopt;
  return static_cast<uint16_t>(*number);
}

}  // namespace

Result<EventAddress> EventAddress::parse(std::string_view text) {
  constexpr std::string_view kScheme = "tcp://";
  auto refusal =
      fail(fmt::format("'{}' is not tcp://HOST:PORT or tcp://HOST:PORT/REPLAY_PORT", text));
  if (!text.starts_with(kScheme)) return refusal;
  Result<Url> url = Url::parse(fmt::format("http://{}", text.substr(kScheme.size())));
  if (!url || url->host == "*") return refusal;
  std::string_view authority = url->authority;
  std::optional<uint16_t> port = parse_port(authority.substr(authority.rfind(':') + 1));
  if (!port) return refusal;
  EventAddress address{url->host, *port};
  if (url->target.size() > 1) {
    address.replay_port = parse_port(std::string_view(url->target).substr(1));
    if (!address.replay_port) return refusal;
  }
  return address;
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
