#include "lib/http/client.h"

namespace warmroute::http {

Task<IoResult<Fetched>> Client::fetch(Fetch request) {
  const TimePoint deadline = deadline_after(Clock::now(), request.timeout);
  const size_t max_bytes = request.max_reply_bytes;
  Cancellation* cancellation = request.cancellation;
  auto reply = co_await open(std::move(request));
  if (!reply) co_return fail(reply.error());
  auto body = co_await reply->read_rest(max_bytes, deadline, cancellation);
  if (!body) co_return fail(body.error());
  co_return Fetched{reply->take_head(), std::move(*body)};
}

Task<IoResult<Reply>> Client::open(Fetch request) {
  auto url = Url::parse(request.url);
  if (!url) co_return fail_with(Fault::unreachable, "the URL is not valid: " + url.error());
  std::string target = std::exchange(url->target, {});
  if (target.empty()) target = "/";
  url->proxy = std::move(request.proxy);
  auto upstream = shared_upstream(std::move(*url), request.tls ? request.tls : tls_);
  const std::string_view body[] = {request.body};
  co_return co_await upstream->send({.method = request.method,
                                     .target = target,
                                     .headers = request.headers,
                                     .body = body,
                                     .head_deadline = deadline_after(Clock::now(), request.timeout),
                                     .cancellation = request.cancellation});
}

std::shared_ptr<Upstream> Client::upstream_at(Url base) const {
  return std::make_shared<Upstream>(resolver_, std::move(base), tls_);
}

std::shared_ptr<Upstream> Client::shared_upstream(Url origin,
                                                  std::shared_ptr<const TlsContext> tls) {
  constexpr size_t kFewUpstreams = 64;
  if (upstreams_.size() > 2 * size_after_sweep_ + kFewUpstreams) {
    std::erase_if(upstreams_, [](const auto& entry) {
      return entry.second.use_count() == 1 && !entry.second->has_idle_connections();
    });
    size_after_sweep_ = upstreams_.size();
  }
  auto& upstream = upstreams_[{(origin.tls ? "https://" : "http://") + origin.authority, tls.get(),
                               origin.proxy.get()}];
  if (upstream) return upstream;
  // Proxies refuse to tunnel to plain HTTP ports. They want the whole URL in the request line.
  if (origin.proxy && !origin.tls) origin.target.insert(0, "http://" + origin.authority);
  upstream = std::make_shared<Upstream>(resolver_, std::move(origin), std::move(tls));
  return upstream;
}

}  // namespace warmroute::http
