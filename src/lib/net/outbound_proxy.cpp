#include "lib/net/outbound_proxy.h"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "lib/base/base64.h"
#include "lib/base/environment.h"
#include "lib/base/text.h"
#include "lib/base/url.h"
#include "lib/net/address.h"

namespace warmroute::http {
namespace {

// Drops what other programs allow around a host: "*.", ".", brackets and a port.
std::string_view bare_host(std::string_view entry) {
  if (entry.starts_with('[')) return entry.substr(1, entry.find(']') - 1);
  if (std::ranges::count(entry, ':') == 1) entry = entry.substr(0, entry.find(':'));
  if (entry.starts_with("*.")) entry.remove_prefix(1);
  if (entry.starts_with('.')) entry.remove_prefix(1);
  if (entry.ends_with('.')) entry.remove_suffix(1);
  return entry;
}

std::span<const uint8_t> bytes_of(const Address& address) {
  if (address.any.sa_family == AF_INET6) return address.v6.sin6_addr.s6_addr;
  return {reinterpret_cast<const uint8_t*>(&address.v4.sin_addr), sizeof address.v4.sin_addr};
}

bool is_in_range(const Address& address, std::string_view range) {
  const size_t slash = range.find('/');
  const std::optional<Address> first = Address::from_literal(std::string(range.substr(0, slash)));
  if (!first || first->any.sa_family != address.any.sa_family) return false;
  const std::span<const uint8_t> ours = bytes_of(address);
  const std::span<const uint8_t> theirs = bytes_of(*first);
  const auto all_bits = static_cast<int64_t>(8 * ours.size());
  const int64_t bits = slash == std::string_view::npos
                           ? all_bits
                           : parse_integer(range.substr(slash + 1)).value_or(-1);
  if (bits < 0 || bits > all_bits) return false;
  for (int64_t bit = 0; bit < bits; ++bit) {
    if (((ours[bit / 8] ^ theirs[bit / 8]) & (0x80 >> (bit % 8))) != 0) return false;
  }
  return true;
}

bool is_in_domain(std::string_view host, std::string_view domain) {
  if (host.size() < domain.size()) return false;
  const size_t start = host.size() - domain.size();
  return equals_ignoring_case(host.substr(start), domain) && (start == 0 || host[start - 1] == '.');
}

}  // namespace

Result<OutboundProxy> OutboundProxy::parse(std::string_view text) {
  if (const size_t scheme_end = text.find("://"); scheme_end != std::string_view::npos) {
    if (!starts_with_ignoring_case(text, "http://"))
      return fail("only http:// proxies are supported");
    text.remove_prefix(scheme_end + 3);
  }
  OutboundProxy proxy;
  if (const size_t at = text.rfind('@'); at != std::string_view::npos) {
    const size_t colon = std::min(text.find(':'), at);
    proxy.user = percent_decode(text.substr(0, colon));
    if (colon < at) proxy.password = percent_decode(text.substr(colon + 1, at - colon - 1));
    text.remove_prefix(at + 1);
  }
  Result<Url> url = Url::parse("http://" + std::string(text));
  if (!url) return fail(url.error());
  proxy.host = std::move(url->host);
  proxy.port = url->port;
  return proxy;
}

std::string OutboundProxy::address() const { return join_host_port(host, port); }

std::string OutboundProxy::authorization() const {
  return user.empty() && password.empty() ? "" : "Basic " + to_base64(user + ":" + password);
}

ProxyExceptions::ProxyExceptions(std::string_view list) {
  for (std::string_view words : split(list, ',')) {
    for (std::string_view word : split(words, ' ')) {
      if (const std::string_view host = bare_host(word); !host.empty()) entries_.emplace_back(host);
    }
  }
  if (std::ranges::count(entries_, "*") > 0) entries_ = {"*"};
}

ProxyExceptions ProxyExceptions::from_environment() {
  return ProxyExceptions(environment_variable("no_proxy", environment_variable("NO_PROXY")));
}

bool ProxyExceptions::covers(std::string_view host) const {
  if (host.ends_with('.')) host.remove_suffix(1);
  const std::optional<Address> address = Address::from_literal(std::string(host));
  return std::ranges::any_of(entries_, [&](const std::string& entry) {
    return entry == "*" || (address ? is_in_range(*address, entry) : is_in_domain(host, entry));
  });
}

std::string ProxyExceptions::for_curl() const {
  std::string list;
  for (const std::string& entry : entries_) list.append(list.empty() ? "" : ",").append(entry);
  return list;
}

Result<std::shared_ptr<const OutboundProxy>> proxy_in_environment(bool tls) {
  // As with curl and Python, the lower-case name wins.
  for (const std::string name :
       {tls ? "https_proxy" : "http_proxy", tls ? "HTTPS_PROXY" : "HTTP_PROXY"}) {
    const std::string text = environment_variable(name);
    if (text.empty()) continue;
    Result<OutboundProxy> proxy = OutboundProxy::parse(text);
    if (!proxy) return fail(name + " cannot be used: " + proxy.error());
    return std::make_shared<const OutboundProxy>(std::move(*proxy));
  }
  return nullptr;
}

Result<std::shared_ptr<const OutboundProxy>> proxy_for(std::string_view host, bool tls) {
  if (ProxyExceptions::from_environment().covers(host)) return nullptr;
  return proxy_in_environment(tls);
}

}  // namespace warmroute::http
