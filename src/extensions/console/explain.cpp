#include "extensions/console/explain.h"

#include "extensions/console/decision_json.h"
#include "extensions/console/json.h"
#include "extensions/console/route_guess.h"
#include "proxy/aim.h"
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
      co_await view_request(exchange, *route, std::move(*body), "", host.limits, host.workers);
  if (!request || !path.empty()) co_return request;
  co_return request->sent_to(guess_route(*request, head));
}

// Leaves the call aimed at the first other target of its route that could take it.
Task<std::optional<ObservedDecision>> try_alternatives(Call& call, const Request& request,
                                                       Placer& placer) {
  const std::vector<const RouteTarget*> alternatives = call.route->alternatives_to(*call.target);
  for (const RouteTarget* target : alternatives) {
    aim_at(call, *target);
    auto decision = co_await placer.dry_run(call, request);
    if (!decision) continue;
    decision->trace.remark = "This is a fallback, because the route's first choice has no engine.";
    co_return std::move(*decision);
  }
  co_return std::nullopt;
}

Task<Result<std::string, ApiError>> explain(Incoming& incoming, const ExtensionHost& host) {
  http::Exchange& exchange = incoming.exchange;
  auto request = co_await read_request(exchange, host);
  if (!request) co_return fail(std::move(request.error()));

  Call call{.loop = incoming.loop,
            .head = exchange.head(),
            .cancellation = exchange.cancellation(),
            .api = &request->route(),
            .received_at = Clock::now()};
  aim(call, *request);
  auto decision = co_await host.placer.dry_run(call, *request);
  if (!decision && call.route) {
    if (auto other = co_await try_alternatives(call, *request, host.placer))
      decision = std::move(*other);
  }
  if (!decision) co_return fail(decision.error());
  // Finding the owner could mean asking the engines.
  if (!decision->policy.empty() && request->field("previous_response_id").is_string()) {
    decision->trace.remark =
        "This holds only if no engine has the previous response. One that does gets it.";
  }
  co_return decision_json(call, *decision, kMaxExplainedCandidates);
}

}  // namespace

Task<> serve_explain(Incoming incoming, const ExtensionHost& host) {
  Result<std::string, ApiError> json = co_await explain(incoming, host);
  co_await incoming.exchange.respond(json ? data_reply(200, std::move(*json))
                                          : data_reply(json.error().status, json.error().body));
}

}  // namespace warmroute::console
