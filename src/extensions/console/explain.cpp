#include "extensions/console/explain.h"

#include <algorithm>

#include "extensions/console/decision_json.h"
#include "extensions/console/json.h"
#include "extensions/console/route_guess.h"
#include "fleet/aliases.h"
#include "proxy/intake.h"
#include "proxy/placer.h"

namespace warmroute::console {
namespace {

constexpr size_t kMaxExplainedCandidates = 1024;

ApiError unknown_route() {
  std::string message = "'route' must be one of:";
  for (const ApiRoute& route : proxy_routes()) message.append(" ").append(route.path);
  return openai_error(400, "invalid_request_error", message);
}

Task<Result<Request, ApiError>> read_request(http::Exchange& exchange, const ExtensionHost& host) {
  const http::RequestHead& head = exchange.head();
  const std::string path = query_parameter(head.query, "route").value_or("");
  const ApiRoute* route = path.empty() ? &route_for_reading(head) : find_route(path);
  if (route == nullptr) co_return fail(unknown_route());
  auto body = co_await exchange.read_body();
  if (!body) co_return fail(unreadable(body.error()));
  auto request =
      co_await view_request(exchange, *route, std::move(*body), host.limits, host.workers);
  if (!request || !path.empty()) co_return request;
  co_return request->sent_to(guess_route(*request, head));
}

bool is_outside_model(std::string_view name, const ExtensionHost& host) {
  return std::ranges::count(host.outside_models(), name, &OutsideModel::id) > 0;
}

Task<Result<std::string, ApiError>> explain(Incoming& incoming, const ExtensionHost& host) {
  http::Exchange& exchange = incoming.exchange;
  auto request = co_await read_request(exchange, host);
  if (!request) co_return fail(std::move(request.error()));

  Call call{incoming.loop, exchange.head(), &exchange, exchange.cancellation(), "", Clock::now()};
  call.model = resolve_alias(*incoming.loop.routing()->fleet, request->model());
  call.request = std::move(*request);

  DecisionTrace trace;
  if (is_outside_model(call.model, host)) {
    trace.remark = "An external provider serves this model, so no policy places it.";
    co_return decision_json(call, trace, {.reason = "provider"}, 0);
  }
  const Result<DecisionResult, ApiError> result = co_await host.placer.dry_run(call, trace);
  if (!result) co_return fail(result.error());
  // Finding the owner could mean asking the engines.
  if (call.request->field("previous_response_id").is_string()) {
    trace.remark = "This holds only if no engine has the previous response. One that does gets it.";
  }
  co_return decision_json(call, trace, *result, kMaxExplainedCandidates);
}

}  // namespace

Task<> serve_explain(Incoming incoming, const ExtensionHost& host) {
  Result<std::string, ApiError> json = co_await explain(incoming, host);
  co_await incoming.exchange.respond(json ? data_reply(200, std::move(*json))
                                          : data_reply(json.error().status, json.error().body));
}

}  // namespace warmroute::console
