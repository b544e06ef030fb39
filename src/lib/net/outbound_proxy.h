#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "lib/base/result.h"

namespace warmroute::http {

// An HTTP proxy on the way to servers outside the cluster.
struct OutboundProxy {
  // [http://][USER[:PASSWORD]@]HOST[:PORT]. The error does not quote the text.
  static Result<OutboundProxy> parse(std::string_view text);

  // "host:port", which is fit for logs.
  std::string address() const;
  // The value of Proxy-Authorization. Empty if there are no credentials.
  std::string authorization() const;

  std::string host;
  uint16_t port = 80;
  std::string user;
  std::string password;
};

// The hosts that are reached without a proxy, as NO_PROXY lists them.
class ProxyExceptions {
 public:
  explicit ProxyExceptions(std::string_view list);
  static ProxyExceptions from_environment();

  // A name covers its subdomains. An address or a range covers only hosts written as addresses.
  bool covers(std::string_view host) const;
  // The list as libcurl reads it, to the same effect.
  std::string for_curl() const;

 private:
  std::vector<std::string> entries_;
};

// What HTTPS_PROXY names, or HTTP_PROXY without `tls`. Null if it is not set.
Result<std::shared_ptr<const OutboundProxy>> proxy_in_environment(bool tls);

// The same, but null for a host that NO_PROXY covers.
Result<std::shared_ptr<const OutboundProxy>> proxy_for(std::string_view host, bool tls);

}  // namespace warmroute::http
