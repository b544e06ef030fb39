#include "proxy/intake.h"

#include "protocol/decoding.h"

namespace warmroute {
namespace {

// A larger body would hold up the loop's other requests for more than about 100 µs.
constexpr size_t kMaxBytesViewedOnLoop = 1 << 20;

SharedBytes share(Bytes bytes, http::MemoryBudget::Charge charge) {
  auto held = std::make_shared<std::pair<Bytes, http::MemoryBudget::Charge>>(std::move(bytes),
                                                                             std::move(charge));
  return {held, &held->first};
}

Result<SharedBytes, ApiError> decode(const http::Exchange& exchange, std::string_view encoding,
                                     std::string_view body, size_t max_bytes) {
  http::MemoryBudget::Charge charge = exchange.new_charge();
  auto decoded =
      decode_body(encoding, body, max_bytes, [&](size_t bytes) -> Result<void, ApiError> {
        if (!charge.resize(bytes)) return fail(unreadable(exchange.out_of_budget()));
        return {};
      });
  if (!decoded) return fail(std::move(decoded.error()));
  charge.resize(decoded->size());
  return share(std::move(*decoded), std::move(charge));
}

Result<Request, ApiError> view(const http::Exchange& exchange, const ApiRoute& route,
                               SharedBytes body, const http::ServerLimits& limits) {
  const http::RequestHead& head = exchange.head();
  if (auto encoding = head.find("content-encoding")) {
    auto decoded = decode(exchange, *encoding, body->view(), limits.max_body_bytes);
    if (!decoded) return fail(std::move(decoded.error()));
    body = std::move(*decoded);
  }
  auto request =
      Request::read(route, std::move(body), head.find("content-type").value_or(""), head.query);
  if (request && request->json() != nullptr &&
      request->json()->is_deeper_than(limits.max_json_depth)) {
    return fail(openai_error(400, "invalid_request_error",
                             "The body is nested more than " +
                                 std::to_string(limits.max_json_depth) +
                                 " levels deep (--max-json-depth)."));
  }
  return request;
}

}  // namespace

Task<Result<Request, ApiError>> view_request(http::Exchange& exchange, const ApiRoute& route,
                                             Bytes body, const http::ServerLimits& limits,
                                             WorkerPool& workers) {
  const bool quick =
      body.size() <= kMaxBytesViewedOnLoop && !exchange.head().find("content-encoding");
  SharedBytes shared = share(std::move(body), exchange.take_body_charge());
  auto job = [&] { return view(exchange, route, std::move(shared), limits); };
  if (quick) co_return job();
  if (auto request = co_await workers.run(job)) co_return std::move(*request);
  co_return fail(unreadable({http::Fault::exhausted, "too many large bodies wait to be decoded"}));
}

ApiError unreadable(const http::Error& error) {
  http::Response refusal = http::refusal_for(error);
  return {refusal.status, std::move(refusal.body), error.fault == http::Fault::exhausted ? 1 : 0};
}

}  // namespace warmroute
