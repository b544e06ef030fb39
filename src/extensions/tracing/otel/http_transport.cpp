#include <fmt/core.h>

#include "extensions/tracing/otel/transport.h"
#include "lib/base/delay.h"
#include "lib/base/version.h"

namespace warmroute::otel {
namespace {

class HttpTransport final : public Transport {
 public:
  HttpTransport(const Collector& collector, std::shared_ptr<http::Upstream> upstream)
      : collector_(collector), upstream_(std::move(upstream)) {
    headers_.add("Content-Type", "application/x-protobuf");
    if (collector.gzip) headers_.add("Content-Encoding", "gzip");
    for (const auto& [name, value] : collector.headers) headers_.add(name, value);
    if (!headers_.find("user-agent"))
      headers_.add("User-Agent", fmt::format("warmroute/{}", version()));
  }

  Task<Result<std::string, ExportFailure>> send(std::string_view request,
                                                Cancellation& cancellation) override {
    const TimePoint deadline = Clock::now() + collector_.timeout;
    auto reply = co_await upstream_->send({.method = "POST",
                                           .target = collector_.url.target,
                                           .headers = headers_,
                                           .body = {&request, 1},
                                           .head_deadline = deadline,
                                           .cancellation = &cancellation});
    if (!reply) co_return fail(ExportFailure{std::move(reply.error().cause)});
    auto body = co_await reply->read_start(kMaxResponseBytes, deadline, &cancellation);
    const int status = reply->head().status;
    if (status / 100 == 2) co_return std::move(body).value_or("");
    co_return fail(ExportFailure{fmt::format("it answered with status {}", status),
                                 is_passing_refusal(status),
                                 parse_delay(reply->head().find("retry-after"), kLongestPause)});
  }

 private:
  const Collector& collector_;
  const std::shared_ptr<http::Upstream> upstream_;
  http::Headers headers_;
};

}  // namespace

std::unique_ptr<Transport> make_http_transport(const Collector& collector,
                                               std::shared_ptr<http::Upstream> upstream) {
  return std::make_unique<HttpTransport>(collector, std::move(upstream));
}

}  // namespace warmroute::otel
