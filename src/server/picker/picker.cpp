#include "server/picker/picker.h"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "lib/base/once_a_minute.h"
#include "lib/grpc/messages.h"
#include "lib/telemetry/log.h"
#include "protocol/api_error.h"
#include "server/picker/picked_exchange.h"

namespace warmroute {
namespace {

constexpr std::string_view kProcessPath = "/envoy.service.ext_proc.v3.ExternalProcessor/Process";
constexpr std::string_view kHealthPath = "/grpc.health.v1.Health/Check";
constexpr size_t kMaxHealthRequestBytes = 1 << 10;

void warn_of_gateway(std::string_view address, std::string_view cause) {
  static OnceAMinute warning;
  if (warning.is_due()) log::warning("Cannot pick for the gateway at {}: {}", address, cause);
}

// Empty if the gateway is set up as the protocol asks.
std::string_view fault_of_gateway(const ext_proc::ProcessingRequest& first) {
  using enum ext_proc::BodyMode;
  if (first.only_observes) return "its observability_mode must be off";
  if (first.phase != ext_proc::Phase::request_headers)
    return "its request_header_mode must be SEND";
  if (!first.body_modes) return {};
  if (first.body_modes->request != full_duplex_streamed)
    return "its request_body_mode must be FULL_DUPLEX_STREAMED";
  if (first.body_modes->response == other)
    return "its response_body_mode must be FULL_DUPLEX_STREAMED or NONE";
  return {};
}

// Of a HealthCheckRequest.
std::optional<std::string> service_named_in(std::string_view message) try {
  protozero::pbf_reader reader(message.data(), message.size());
  return reader.next(1, protozero::pbf_wire_type::length_delimited) ? reader.get_string() : "";
} catch (const protozero::exception&) {
  return std::nullopt;
}

// Nothing for a service that does not exist.
std::optional<bool> is_serving(std::string_view service, const Health& health) {
  if (service == "liveness") return true;
  // Some charts use this one for liveness too, so a drain does not change it.
  if (service == "inference-extension") return health.has_fleet;
  if (service.empty() || service == "readiness" ||
      service == "envoy.service.ext_proc.v3.ExternalProcessor") {
    return health.has_fleet && !health.draining;
  }
  return std::nullopt;
}

}  // namespace

Task<> Picker::serve(http::OpenedStream call, LoopContext& loop) {
  if (call.head.path != kProcessPath) co_return co_await serve_health(std::move(call));
  calls_[co_await process(call, loop)].add();
}

Task<Picker::Ending> Picker::process(http::OpenedStream& call, LoopContext& loop) {
  const http::ServerLimits& limits = call.peer.limits;
  http::HeadBuilder builder(limits.max_head_bytes);
  auto first = co_await read_processing_request(
      call.stream, limits, &builder, deadline_after(Clock::now(), limits.head_timeout), nullptr);
  if (!first && first.error().fault == http::Fault::disconnected) {
    grpc::end_reply(call.stream);
    co_return abandoned;
  }
  if (!first && first.error().fault != http::Fault::exhausted) {
    warn_of_gateway(call.peer.address, first.error().cause);
    grpc::end_reply(call.stream, grpc::Status::invalid_argument, first.error().cause);
    co_return invalid;
  }

  const std::string_view fault = first ? fault_of_gateway(*first) : "";
  http::IoResult<http::RequestHead> head = first ? builder.take_request(true) : fail(first.error());
  Cancellation cancellation;
  PickedExchange exchange(call.peer, call.stream, settings_,
                          head ? std::move(*head) : http::RequestHead(),
                          std::move(first).value_or(ext_proc::ProcessingRequest()), cancellation);
  if (!fault.empty()) {
    warn_of_gateway(call.peer.address, fault);
    const std::string message =
        fmt::format("The gateway is not set up for an endpoint picker: {}.", fault);
    co_await exchange.respond({500, openai_error(500, "server_error", message).body});
  } else if (!head || call.refusal) {
    co_await exchange.respond(http::refusal_for_head(head ? *call.refusal : head.error()));
  } else {
    co_await http::handle([&](http::Exchange& own) { return dispatch_(own, loop, &exchange); },
                          exchange);
  }
  exchange.conclude();
  if (!fault.empty()) co_return invalid;
  if (exchange.has_picked()) co_return picked;
  co_return cancellation.cancelled() ? abandoned : answered;
}

Task<> Picker::serve_health(http::OpenedStream call) {
  http::Http2Stream& stream = call.stream;
  if (call.head.path != kHealthPath)
    co_return grpc::end_reply(stream, grpc::Status::unimplemented, "this port has no such method");
  const auto request = co_await grpc::read_message(
      stream, kMaxHealthRequestBytes, deadline_after(Clock::now(), call.peer.limits.head_timeout),
      nullptr);
  const auto service = request && *request ? service_named_in((*request)->bytes) : std::nullopt;
  if (!service)
    co_return grpc::end_reply(stream, grpc::Status::invalid_argument, "not a HealthCheckRequest");

  constexpr int kServing = 1;
  constexpr int kNotServing = 2;
  constexpr int kServiceUnknown = 3;
  const std::optional<bool> serves = is_serving(*service, health_());
  std::string reply;
  protozero::pbf_writer(reply).add_enum(1, !serves   ? kServiceUnknown
                                           : *serves ? kServing
                                                     : kNotServing);
  grpc::send_message(stream, {reply});
  grpc::end_reply(stream);
}

void Picker::write_metrics(MetricsWriter& out) const {
  if (!settings_.grpc_port) return;
  constexpr std::string_view kNames[] = {"picked", "answered", "abandoned", "invalid"};
  out.counter("warmroute_picker_calls_total", "Calls from gateways, by how they ended.");
  for (size_t i = 0; i < calls_.size(); ++i) out.sample({{"result", kNames[i]}}, calls_[i]);
}

}  // namespace warmroute
