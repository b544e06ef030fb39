#include <fmt/core.h>

#include "extensions/tracing/otel/http2_connection.h"
#include "extensions/tracing/otel/otlp.h"
#include "extensions/tracing/otel/transport.h"
#include "lib/base/base64.h"
#include "lib/base/big_endian.h"
#include "lib/base/version.h"
#include "protocol/decoding.h"

namespace warmroute::otel {
namespace {

// A message comes after a byte that tells whether it is compressed, and four for its length.
constexpr size_t kGrpcPrefixBytes = 5;

std::string with_grpc_prefix(std::string_view message, bool compressed) {
  return (compressed ? '\1' : '\0') + to_big_endian(message.size(), 4).append(message);
}

// A server may answer a compressed request in kind, as those written in Go do.
std::string without_grpc_prefix(std::string_view framed) {
  if (framed.size() < kGrpcPrefixBytes) return {};
  const std::string_view message = framed.substr(kGrpcPrefixBytes);
  if (framed[0] == '\0') return std::string(message);
  const auto plain = decode_body("gzip", message, kMaxResponseBytes);
  return plain ? std::string(plain->view()) : std::string();
}

// By the table in OTLP's specification.
bool may_retry_after(int64_t grpc_status, bool was_given_delay) {
  constexpr int64_t kResourceExhausted = 8;
  // Cancelled, deadline exceeded, aborted, out of range, unavailable, data loss.
  constexpr int64_t kPassing[] = {1, 4, 10, 11, 14, 15};
  if (grpc_status == kResourceExhausted) return was_given_delay;
  return std::ranges::count(kPassing, grpc_status) > 0;
}

Result<std::string, ExportFailure> response_in(const Http2Connection::Reply& reply) {
  const std::optional<int64_t> status = parse_integer(reply.header("grpc-status"));
  if (!status) {
    const auto http_status = static_cast<int>(parse_integer(reply.header(":status")).value_or(0));
    return fail(ExportFailure{fmt::format("it answered with status {}, not with gRPC", http_status),
                              is_passing_refusal(http_status)});
  }
  if (*status == 0) return without_grpc_prefix(reply.body);
  std::string details(reply.header("grpc-status-details-bin"));
  details.append((4 - details.size() % 4) % 4, '=');
  const std::optional<Duration> delay = decode_retry_delay(from_base64(details).value_or(""));
  return fail(ExportFailure{fmt::format("it answered with gRPC status {}: {}", *status,
                                        percent_decode(reply.header("grpc-message"))),
                            may_retry_after(*status, delay.has_value()), delay});
}

class GrpcTransport final : public Transport {
 public:
  GrpcTransport(const Collector& collector, std::shared_ptr<http::Upstream> upstream)
      : collector_(collector), upstream_(std::move(upstream)) {
    headers_ = {
        {":method", "POST"},
        {":scheme", collector.url.tls ? "https" : "http"},
        {":authority", collector.url.authority},
        {":path", "/opentelemetry.proto.collector.trace.v1.TraceService/Export"},
        {"te", "trailers"},
        {"content-type", "application/grpc"},
        {"grpc-timeout", fmt::format("{}m", collector.timeout / std::chrono::milliseconds(1))}};
    if (collector.gzip) {
      headers_.emplace_back("grpc-encoding", "gzip");
      headers_.emplace_back("grpc-accept-encoding", "gzip");
    }
    Pairs headers = collector.headers;
    headers.emplace("user-agent", fmt::format("warmroute/{}", version()));
    headers_.insert(headers_.end(), headers.begin(), headers.end());
  }

  Task<Result<std::string, ExportFailure>> send(std::string_view request,
                                                Cancellation& cancellation) override {
    const std::string body = with_grpc_prefix(request, collector_.gzip);
    const TimePoint deadline = Clock::now() + collector_.timeout;
    if (connection_ && !connection_->takes_requests()) connection_.reset();
    for (;;) {
      const bool reused = connection_.has_value();
      if (!reused) {
        auto link = co_await upstream_->connect(deadline, &cancellation);
        if (!link) co_return fail(ExportFailure{std::move(link.error().cause)});
        connection_.emplace(std::move(*link), kMaxResponseBytes);
      }
      auto reply = co_await connection_->request(headers_, body, deadline, cancellation);
      if (reply) co_return response_in(*reply);
      connection_.reset();
      if (!reused || reply.error().fault != http::Fault::disconnected) {
        co_return fail(ExportFailure{std::move(reply.error().cause)});
      }
    }
  }

 private:
  const Collector& collector_;
  const std::shared_ptr<http::Upstream> upstream_;
  Http2Connection::RequestHeaders headers_;
  std::optional<Http2Connection> connection_;
};

}  // namespace

std::unique_ptr<Transport> make_grpc_transport(const Collector& collector,
                                               std::shared_ptr<http::Upstream> upstream) {
  return std::make_unique<GrpcTransport>(collector, std::move(upstream));
}

}  // namespace warmroute::otel
