#include "extensions/console/decision_json.h"

#include <algorithm>
#include <tuple>

#include "extensions/console/json.h"
#include "placement/table.h"

namespace warmroute::console {
namespace {

constexpr size_t kMaxRequestIdBytes = 128;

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

std::string candidate_json(const Row& row, const DecisionTrace& trace,
                           const DecisionResult& result) {
  return fmt::format(
      R"({{"engine":{},"label":{},"chosen":{},"cached":{},"load":{},"score":{},"score_is_floor":{}}})",
      json_string(row.candidate->engine->url), text_or_null(row.candidate->label),
      text_or_null(role_of(row, result)),
      trace.prompt_unit.empty() ? "null" : std::to_string(row.cached), row.in_flight,
      row.score ? number_or_null(row.score->value) : "null", row.score && row.score->is_floor);
}

std::string prompt_json(const DecisionTrace& trace) {
  if (trace.prompt_unit.empty()) return "null";
  return fmt::format(R"({{"size":{},"unit":"{}"}})", trace.prompt_size, trace.prompt_unit);
}

std::string scale_json(const std::optional<ScoreScale>& scale) {
  if (!scale) return "null";
  return fmt::format(R"({{"meaning":{},"best":"{}"}})", json_string(scale->meaning),
                     scale->lowest_wins ? "lowest" : "highest");
}

std::string result_members(const DecisionResult& result) {
  constexpr std::string_view kKinds[] = {"sent", "held", "refused"};
  auto url_of = [](const Engine* engine) { return engine ? json_string(engine->url) : "null"; };
  return fmt::format(
      R"("outcome":"{}","status":{},"reason":{},"engine":{},"prefill_engine":{},"rank":{})",
      kKinds[static_cast<size_t>(result.kind)],
      result.status == 0 ? "null" : std::to_string(result.status), text_or_null(result.reason),
      url_of(result.engine), url_of(result.prefill_engine), number_or_null(result.rank));
}

// An operator may have made the request's id its session id.
std::string_view showable_id(const Call& call) {
  if (equals_ignoring_case(call.loop.routing()->settings.session_key, "x-request-id")) return {};
  return std::string_view(call.id).substr(0, kMaxRequestIdBytes);
}

}  // namespace

std::string decision_json(const Call& call, const ObservedDecision& decision,
                          size_t max_candidates) {
  const DecisionTrace& trace = decision.trace;
  const DecisionResult& result = decision.result;
  const std::vector<const Row*> rows = leading_rows(trace, result, max_candidates);
  std::vector<std::string> candidates;
  candidates.reserve(rows.size());
  for (const Row* row : rows) candidates.push_back(candidate_json(*row, trace, result));
  const PolicyEntry* policy = find_policy(decision.policy);
  return fmt::format(
      R"({{"time":{:.3f},"request_id":{},"route":{},"model":{},"policy":{},"rule":{},{},)"
      R"("attempt":{},"placed_after_s":{:.6f},"prompt":{},"score":{},"remark":{},)"
      R"("candidate_count":{},"candidates":{}}})",
      unix_seconds(), text_or_null(showable_id(call)), json_string(call.api->path),
      json_string(call.model), text_or_null(decision.policy),
      text_or_null(policy != nullptr ? policy->summary : ""), result_members(result),
      decision.attempt, to_seconds(Clock::now() - call.received_at), prompt_json(trace),
      scale_json(trace.scale), text_or_null(trace.remark), trace.rows.size(),
      json_list(candidates));
}

}  // namespace warmroute::console
