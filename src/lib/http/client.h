#pragma once

#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <utility>

#include "lib/http/upstream.h"
#include "lib/net/resolver.h"

namespace warmroute::http {

struct Fetch {
  std::string_view method = "GET";
  std::string url;
  Headers headers;
  std::string body;
  Duration timeout = std::chrono::seconds(10);  // in all; for open(), until the head
  size_t max_reply_bytes = 16 << 20;
  std::shared_ptr<const TlsContext> tls;  // null: the client's own
  Cancellation* cancellation = nullptr;
  std::shared_ptr<const OutboundProxy> proxy;  // see shared_upstream
};

struct Fetched {
  ResponseHead head;
  std::string body;
};

// Requests by URL, on one loop, over pooled connections. It follows no redirect and decodes no
// Content-Encoding.
class Client {
 public:
  // Without a TLS context, https is verified against the system's roots.
  explicit Client(Resolver& resolver, std::shared_ptr<const TlsContext> tls = nullptr)
      : resolver_(resolver), tls_(std::move(tls)) {}

  Task<IoResult<Fetched>> fetch(Fetch request);
  // For a reply that is read piece by piece.
  Task<IoResult<Reply>> open(Fetch request);

  // A pool of its own, for a caller that sends to one server often.
  std::shared_ptr<Upstream> upstream_at(Url base) const;

  // The pool that fetch() and open() use for a server. With a proxy and no TLS, the proxy reads
  // each request, so the caller adds Proxy-Authorization.
  std::shared_ptr<Upstream> shared_upstream(Url origin, std::shared_ptr<const TlsContext> tls);

 private:
  Resolver& resolver_;
  std::shared_ptr<const TlsContext> tls_;
  using Key = std::tuple<std::string, const TlsContext*, const OutboundProxy*>;
  std::map<Key, std::shared_ptr<Upstream>> upstreams_;
  size_t size_after_sweep_ = 0;
};

}  // namespace warmroute::http
