#include "proxy/intake.h"

#include "protocol/conversation.h"
#include "protocol/decoding.h"
#include "proxy/errors.h"

namespace warmroute {
namespace {

// A larger body would hold up the loop's other requests for more than about 100 µs.
constexpr size_t kMaxBytesViewedOnLoop = 1 << 20;

struct ChargedBody {
  Bytes bytes;
  MemoryBudget::Charge charge;
};
using SharedBody = std::shared_ptr<ChargedBody>;

SharedBody share(Bytes bytes, MemoryBudget::Charge charge) {
  return std::make_shared<ChargedBody>(std::move(bytes), std::move(charge));
}

ApiError over_its_share(const http::Exchange& exchange) {
  exchange.count_refusal_for_share();
  ApiError error = openai_error(429, "router_overloaded",
                                "The open requests of this model or tenant hold their share of the "
                                "router's memory (--max-buffered-size, --memory-limit).");
  error.retry_after_s = 1;
  return error;
}

Result<SharedBody, ApiError> decode(const http::Exchange& exchange, std::string_view encoding,
                                    std::string_view body, size_t max_bytes) {
  MemoryBudget::Charge charge = exchange.new_charge();
  auto decoded =
      decode_body(encoding, body, max_bytes, [&](size_t bytes) -> Result<void, ApiError> {
        if (!charge.resize(bytes)) return fail(unreadable(exchange.out_of_budget()));
        return {};
      });
  if (!decoded && decoded.error().status == 415) {
    decoded.error().headers = {{"Accept-Encoding", "gzip, deflate, zstd"}};
  }
  if (!decoded) return fail(std::move(decoded.error()));
  charge.resize(decoded->size());
  return share(std::move(*decoded), std::move(charge));
}

Result<Request, ApiError> view(const http::Exchange& exchange, const ApiRoute& route,
                               SharedBody body, std::string_view tenant,
                               const http::ServerLimits& limits) {
  const http::RequestHead& head = exchange.head();
  // The engine would serve the header's model, whichever one the request was authorised for.
  if (route.api == Api::invocations && head.find("x-amzn-sagemaker-adapter-identifier")) {
    return fail(openai_error(400, "invalid_request_error",
                             "Name the adapter as the body's 'model', not in "
                             "X-Amzn-SageMaker-Adapter-Identifier."));
  }
  if (auto encoding = head.find("content-encoding")) {
    auto decoded = decode(exchange, *encoding, body->bytes.view(), limits.max_body_bytes);
    if (!decoded) return fail(std::move(decoded.error()));
    body = std::move(*decoded);
  }
  auto request = Request::read(route, {body, &body->bytes}, head.find("content-type").value_or(""),
                               head.query);
  if (request && request->json() != nullptr &&
      request->json()->is_deeper_than(limits.max_json_depth)) {
    return fail(openai_error(400, "invalid_request_error",
                             "The body is nested more than " +
                                 std::to_string(limits.max_json_depth) +
                                 " levels deep (--max-json-depth)."));
  }
  if (request && !body->charge.assign_to(stable_hash(request->model()) + 3 * stable_hash(tenant)))
    return fail(over_its_share(exchange));
  return request;
}

Result<Request, ApiError> view_handshake(http::Exchange& exchange, const ApiRoute& route) {
  const http::RequestHead& head = exchange.head();
  if (head.method != "GET" || head.http_1_0 || !head.lists("upgrade", "websocket") ||
      !head.lists("connection", "upgrade")) {
    return fail(upgrade_required("websocket", "This path takes only WebSockets."));
  }
  if (head.find("sec-websocket-version") != "13") {
    ApiError error = upgrade_required("websocket", "Sec-WebSocket-Version must be 13.");
    error.headers.emplace_back("Sec-WebSocket-Version", "13");
    return fail(std::move(error));
  }
  if (!head.find("sec-websocket-key") || head.chunked || head.content_length > 0U) {
    return fail(openai_error(400, "invalid_request_error",
                             "A WebSocket's handshake needs a Sec-WebSocket-Key, and no body."));
  }
  if (!exchange.allow_upgrade()) {
    return fail(
        openai_error(501, "invalid_request_error",
                     "WebSockets cannot be picked for a gateway. Call the router's own port."));
  }
  return Request::read(route, nullptr, "", head.query);
}

}  // namespace

Task<Result<Request, ApiError>> view_request(http::Exchange& exchange, const ApiRoute& route,
                                             Bytes body, std::string_view tenant,
                                             const http::ServerLimits& limits,
                                             WorkerPool& workers) {
  if (route.body == BodyKind::websocket) co_return view_handshake(exchange, route);
  const bool quick =
      body.size() <= kMaxBytesViewedOnLoop && !exchange.head().find("content-encoding");
  SharedBody shared = share(std::move(body), exchange.take_body_charge());
  auto job = [&] { return view(exchange, route, std::move(shared), tenant, limits); };
  if (quick) co_return job();
  if (auto request = co_await workers.run(job)) co_return std::move(*request);
  co_return fail(unreadable({http::Fault::exhausted, "too many large bodies wait to be decoded"}));
}

ApiError unreadable(const http::Error& error) {
  http::Response refusal = http::refusal_for(error);
  return {refusal.status, std::move(refusal.body), error.fault == http::Fault::exhausted ? 1 : 0};
}

}  // namespace warmroute
