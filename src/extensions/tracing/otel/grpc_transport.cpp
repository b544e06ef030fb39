#include <fmt/core.h>

#include "extensions/tracing/otel/otlp.h"
#include "extensions/tracing/otel/transport.h"
#include "lib/async/task_group.h"
#include "lib/base/base64.h"
#include "lib/base/text.h"
#include "lib/base/version.h"
#include "lib/grpc/messages.h"
#include "lib/http/http2/session.h"
#include "lib/http/upstream.h"
#include "protocol/decoding.h"

namespace warmroute::otel {
namespace {

struct GrpcReply {
  std::string_view header(std::string_view name) const { return head.find(name).value_or(""); }

  http::ResponseHead head;  // with the trailers
  std::string message;
};

// A server may answer a compressed request in kind, as those written in Go do.
std::string plain_text_of(const grpc::Message& message) {
  if (!message.is_compressed) return std::string(message.bytes);
  const auto plain = decode_body("gzip", message.bytes, kMaxResponseBytes);
  return plain ? std::string(plain->view()) : std::string();
}

Task<http::IoResult<GrpcReply>> read_reply(http::Http2Stream& stream, TimePoint deadline,
                                           Cancellation& cancellation) {
  http::IoResult<> received = co_await stream.receive(kMaxResponseBytes, deadline, &cancellation);
  if (!received && received.error().fault == http::Fault::disconnected)
    received.error().cause = "the connection was lost, or the server does not speak HTTP/2 there";
  if (!received && received.error().fault == http::Fault::timed_out)
    received = fail(http::wait_error(Woken::timed_out, "the reply"));
  if (!received) co_return fail(std::move(received.error()));
  if (!stream.has_input_ended())
    co_return http::fail_with(http::Fault::too_large, "the reply is too large");
  auto head = stream.head().take_response();
  if (!head) co_return fail(std::move(head.error()));
  const auto message = co_await grpc::read_message(stream, kMaxResponseBytes, deadline, nullptr);
  co_return GrpcReply{std::move(*head), message && *message ? plain_text_of(**message) : ""};
}

// By the table in OTLP's specification.
bool may_retry_after(int64_t grpc_status, bool was_given_delay) {
  constexpr int64_t kResourceExhausted = 8;
  // Cancelled, deadline exceeded, aborted, out of range, unavailable, data loss.
  constexpr int64_t kPassing[] = {1, 4, 10, 11, 14, 15};
  if (grpc_status == kResourceExhausted) return was_given_delay;
  return std::ranges::count(kPassing, grpc_status) > 0;
}

Result<std::string, ExportFailure> response_in(const GrpcReply& reply) {
  const std::optional<int64_t> status = parse_integer(reply.header("grpc-status"));
  if (!status) {
    const int http_status = reply.head.status;
    return fail(ExportFailure{fmt::format("it answered with status {}, not with gRPC", http_status),
                              is_passing_refusal(http_status)});
  }
  if (*status == 0) return reply.message;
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
    const TimePoint deadline = Clock::now() + collector_.timeout;
    if (Clock::now() >= link_.retires_at) session_.reset();
    for (;;) {
      const bool reused = session_.has_value();
      if (!reused) {
        auto link = co_await upstream_->connect(deadline, &cancellation);
        if (!link) co_return fail(ExportFailure{std::move(link.error().cause)});
        link_ = std::move(*link);
        session_.emplace(*link_.connection, limits_, nullptr);
      }
      auto reply = co_await call(request, deadline, cancellation);
      if (reply) co_return response_in(*reply);
      session_.reset();
      link_ = {};
      if (!reused || reply.error().fault != http::Fault::disconnected) {
        co_return fail(ExportFailure{std::move(reply.error().cause)});
      }
    }
  }

 private:
  // The connection is read only during a call, so one that was idle may turn out to be closed.
  Task<http::IoResult<GrpcReply>> call(std::string_view request, TimePoint deadline,
                                       Cancellation& cancellation) {
    std::vector<http::Header> headers;
    headers.reserve(headers_.size());
    for (const auto& [name, value] : headers_) headers.push_back({name, value});
    const std::unique_ptr<http::Http2Stream> stream = session_->open(headers);
    if (!stream) co_return http::fail_with(http::Fault::disconnected, "the connection is closing");
    grpc::send_message(*stream, {request, collector_.gzip});
    stream->end();
    TaskGroup connection;
    connection.spawn(session_->run(connection.cancellation()));
    auto reply = co_await read_reply(*stream, deadline, cancellation);
    co_await connection.stop();
    co_return reply;
  }

  const Collector& collector_;
  const std::shared_ptr<http::Upstream> upstream_;
  std::vector<std::pair<std::string, std::string>> headers_;
  const http::ServerLimits limits_;
  http::Link link_;
  std::optional<http::Http2Session> session_;
};

}  // namespace

std::unique_ptr<Transport> make_grpc_transport(const Collector& collector,
                                               std::shared_ptr<http::Upstream> upstream) {
  return std::make_unique<GrpcTransport>(collector, std::move(upstream));
}

}  // namespace warmroute::otel
