#include "extensions/console/decision_json.h"

#include <algorithm>
#include <tuple>

#include "extensions/console/json.h"
#include "extensions/console/request_ids.h"
#include "placement/table.h"

namespace warmroute::console {
namespace {

using Row = DecisionTrace::Row;

std::string_view role_of(const Row& row, const DecisionResult& result) {
  const Engine* engine = row.candidate->engine.get();
  return engine == result.engine ? "answer" : engine == result.prefill_engine ? "prefill" : "";
}

std::vector<const Row*> leading_rows(const DecisionTrace& trace, const DecisionResult& result,
                                     size_t count) {
  const double sign = trace.scale && !trace.scale->lowest_wins ? -1 : 1;
  auto place_of = [&](const Row* row) {
    const bool has_score = row->score && !std::isnan(row->score->value);
    return std::tuple(role_of(*row, result).empty(), !has_score || row->score->is_floor,
                      has_score ? sign * row->score->value : INFINITY, ~row->cached, row->in_flight,
                      row);
  };
  std::vector<const Row*> rows;
  rows.reserve(trace.rows.size());
  for (const Row& row : trace.rows) rows.push_back(&row);
  count = std::min(count, rows.size());
  std::ranges::partial_sort(rows, rows.begin() + static_cast<ptrdiff_t>(count), {}, place_of);
  rows.resize(count);
  return rows;
}

JsonObjectBuilder candidate_json(const Row& row, const DecisionTrace& trace,
                                 const DecisionResult& result) {
  JsonObjectBuilder json;
  json.set("engine", row.candidate->engine->url).set("label", null_if_empty(row.candidate->label));
  json.set("chosen", null_if_empty(role_of(row, result)));
  json.set("cached", trace.prompt_unit.empty() ? std::nullopt : std::optional(row.cached));
  json.set("load", row.in_flight).set("score", Figure{row.score ? row.score->value : NAN});
  JsonArrayBuilder terms;
  for (size_t i = 0; row.score && trace.scale && i < trace.scale->terms.size(); ++i) {
    terms.push(Figure{std::round(row.score->terms[i] * 1e6) / 1e6});
  }
  return json.set("terms", terms).set("score_is_floor", row.score && row.score->is_floor);
}

void add_result(const DecisionResult& result, JsonObjectBuilder& json) {
  constexpr std::string_view kKinds[] = {"sent", "held", "refused"};
  auto url_of = [](const Engine* engine) {
    return engine ? std::optional(engine->url) : std::nullopt;
  };
  json.set("outcome", kKinds[static_cast<size_t>(result.kind)]);
  json.set("status", result.status == 0 ? std::nullopt : std::optional(result.status));
  json.set("reason", null_if_empty(result.reason)).set("engine", url_of(result.engine));
  json.set("prefill_engine", url_of(result.prefill_engine)).set("rank", result.rank);
}

std::string_view showable_id(const Call& call) {
  if (!shows_request_ids(call.loop.routing()->settings)) return {};
  return std::string_view(call.id).substr(0, kMaxIdBytes);
}

}  // namespace

std::string decision_json(const Call& call, const ObservedDecision& decision,
                          size_t max_candidates) {
  const DecisionTrace& trace = decision.trace;
  const DecisionResult& result = decision.result;
  JsonArrayBuilder candidates;
  for (const Row* row : leading_rows(trace, result, max_candidates)) {
    candidates.push(candidate_json(*row, trace, result));
  }
  std::optional<JsonObjectBuilder> prompt, score;
  if (!trace.prompt_unit.empty())
    prompt.emplace().set("size", trace.prompt_size).set("unit", trace.prompt_unit);
  if (const auto& scale = trace.scale) {
    JsonArrayBuilder terms;
    for (const ScoreTerm& term : scale->terms) {
      terms.push(JsonObjectBuilder().set("name", term.name).set("meaning", term.meaning));
    }
    score.emplace()
        .set("terms", terms)
        .set("meaning", scale->meaning)
        .set("best", scale->lowest_wins ? "lowest" : "highest");
  }
  const PolicyEntry* policy = find_policy(decision.policy);
  JsonObjectBuilder json;
  json.set("time", JsonDecimal{unix_seconds(), 3})
      .set("request_id", null_if_empty(showable_id(call)));
  json.set("route", call.api->path)
      .set("model", call.model)
      .set("policy", null_if_empty(decision.policy));
  add_result(result, json.set("rule", null_if_empty(policy != nullptr ? policy->summary : "")));
  json.set("target", call.target != nullptr ? std::optional(call.target->name) : std::nullopt);
  json.set("engine_id", result.engine ? std::optional(result.engine->id) : std::nullopt);
  json.set("attempt", decision.attempt);
  json.set("placed_after_s", JsonDecimal{to_seconds(Clock::now() - call.received_at), 6});
  json.set("prompt", prompt).set("score", score).set("remark", null_if_empty(trace.remark));
  return json.set("candidate_count", trace.rows.size()).set("candidates", candidates).take();
}

}  // namespace warmroute::console
