#include "extensions/console/request_search.h"

#include <algorithm>

#include "extensions/console/ending.h"
#include "extensions/console/json.h"
#include "extensions/console/request_ids.h"
#include "lib/base/url.h"
#include "protocol/api_error.h"

namespace warmroute::console {
namespace {

constexpr int64_t kDefaultLimit = 20;
constexpr int64_t kMaxLimit = 200;
// A request's times and its decisions' are read from different clocks.
constexpr double kClockSlackSeconds = 0.05;

Figure seconds_json(float seconds) { return {std::round(seconds * 1e6) / 1e6}; }

JsonObjectBuilder attempt_json(const KeptAttempt<std::string>& attempt) {
  constexpr std::string_view kStages[] = {"whole", "prefill", "decode"};
  JsonObjectBuilder json;
  json.set("server", attempt.server).set("stage", kStages[attempt.stage]);
  json.set("status", attempt.status == 0 ? std::nullopt : std::optional(attempt.status));
  json.set("went_wrong", went_wrong(ending_of(attempt.verdict)));
  json.set("failure", null_if_empty(attempt.failure));
  json.set("started_s", seconds_json(attempt.started_s));
  json.set("first_output_s", seconds_json(attempt.first_output_s));
  return json.set("ended_s", seconds_json(attempt.ended_s));
}

// Clients may use one id for several requests, so the time must fit too.
JsonArrayBuilder decisions_of(const FoundRequest& request, const Journal::Entries& decisions) {
  const double arrived = static_cast<double>(request.figures.unix_us) / 1e6;
  JsonArrayBuilder array;
  for (const auto& decision : decisions) {
    if (decision->key == request.id && std::abs(decision->unix_s - arrived) <= kClockSlackSeconds) {
      array.push(JsonValue(decision->json));
    }
  }
  return array;
}

JsonObjectBuilder request_json(const FoundRequest& request, bool shows_id) {
  const RequestFigures& figures = request.figures;
  JsonArrayBuilder attempts;
  for (const auto& attempt : request.attempts) attempts.push(attempt_json(attempt));
  JsonObjectBuilder json;
  json.set("number", figures.number)
      .set("id", null_if_empty(shows_id ? request.id : std::string_view()));
  json.set("time", JsonDecimal{static_cast<double>(figures.unix_us) / 1e6, 3});
  json.set("path", request.path).set("route", null_if_empty(request.route));
  json.set("model", null_if_empty(request.model)).set("target", null_if_empty(request.target));
  json.set("is_fallback", bool{figures.is_fallback}).set("tenant", null_if_empty(request.tenant));
  json.set("engine", null_if_empty(request.engine))
      .set("engine_id", null_if_empty(request.engine_id));
  json.set("status", figures.status)
      .set("ending", name_of(ending_of(figures.status, figures.blame)));
  json.set("blame", name_of(figures.blame)).set("cause", null_if_empty(request.cause));
  json.set("is_slow", bool{figures.is_slow}).set("queue_s", seconds_json(figures.queued_s));
  json.set("ttft_s", seconds_json(figures.first_token_s))
      .set("total_s", seconds_json(figures.total_s));
  json.set("prompt_tokens", figures.prompt_tokens).set("output_tokens", figures.output_tokens);
  json.set("cached_tokens",
           figures.knows_cached ? std::optional(figures.cached_tokens) : std::nullopt);
  json.set("tokens_are_estimates", bool{figures.tokens_are_estimates});
  return json.set("attempt_count", figures.attempt_count).set("attempts", attempts);
}

http::Response bad_search(std::string_view message) {
  return data_reply(400, openai_error(400, "invalid_request_error", message).body);
}

}  // namespace

http::Response search_requests(std::string_view query, const RequestStore& requests,
                               const DecisionLog& decisions, bool shows_ids) {
  const auto list =
      std::ranges::find(kRequestLists, query_parameter(query, "list").value_or("latest")) -
      kRequestLists.begin();
  if (list == std::ssize(kRequestLists)) {
    return bad_search("'list' must be one of: latest failed refused retried slow");
  }
  const auto limit_text = query_parameter(query, "limit");
  const int64_t limit = limit_text ? parse_integer(*limit_text).value_or(0) : kDefaultLimit;
  if (limit < 1 || limit > kMaxLimit) {
    return bad_search(fmt::format("'limit' must be a whole number from 1 to {}.", kMaxLimit));
  }
  const std::string text = query_parameter(query, "find").value_or("").substr(0, kMaxIdBytes);
  const Journal::Entries sampled = decisions.kept();
  JsonArrayBuilder found;
  for (const FoundRequest& request : requests.find(static_cast<RequestList>(list), text, limit)) {
    found.push(request_json(request, shows_ids).set("decisions", decisions_of(request, sampled)));
  }
  return data_reply(200, JsonObjectBuilder().set("requests", found).take());
}

}  // namespace warmroute::console
