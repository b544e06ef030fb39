#include "proxy/metrics/usage_metrics.h"

namespace warmroute {
namespace {

constexpr size_t kMaxUsageRows = 4096;
constexpr std::string_view kOtherNames = "__other__";

}  // namespace

UsageMetrics::Table::Row& UsageMetrics::Table::row_for(std::string_view first,
                                                       std::string_view second) {
  key.assign(first).append(1, '\n').append(second);
  if (const auto found = rows.find(key); found != rows.end()) return found->second;
  if (rows.size() >= kMaxUsageRows && (first != kOtherNames || second != kOtherNames)) {
    return row_for(kOtherNames, kOtherNames);
  }
  return rows[key] = {std::string(first), std::string(second)};
}

void UsageMetrics::count_tokens(std::string_view tenant, std::string_view model,
                                const TokenCounts& tokens) {
  std::lock_guard lock(mutex_);
  auto& counts = tokens_.row_for(tenant, model).counts;
  counts[0] += tokens.prompt - tokens.cached;
  counts[1] += tokens.cached;
  counts[2] += tokens.output;
}

void UsageMetrics::count_routed(const RequestRecord& record) {
  const bool has_failed = record.blame == Culprit::engine || record.blame == Culprit::router;
  std::lock_guard lock(mutex_);
  ++routed_.row_for(record.route, record.target).counts[2 * record.is_fallback + has_failed];
}

void UsageMetrics::write_metrics(MetricsWriter& out) const {
  std::unique_lock lock(mutex_);
  const StringMap<Table::Row> tokens = tokens_.rows;
  const StringMap<Table::Row> routed = routed_.rows;
  lock.unlock();

  constexpr std::string_view kKinds[] = {"input", "cached", "output"};
  out.counter("warmroute_usage_tokens_total",
              "Tokens by key or tenant, and model. Input leaves out cached.");
  for (const auto& [key, row] : tokens) {
    for (size_t kind = 0; kind < std::size(kKinds); ++kind) {
      out.sample({{"key", row.first}, {"model", row.second}, {"kind", kKinds[kind]}},
                 static_cast<double>(row.counts[kind]));
    }
  }
  out.counter("warmroute_route_requests_total",
              "Requests for a configured route, by the target that ended them.");
  for (const auto& [key, row] : routed) {
    for (size_t i = 0; i < row.counts.size(); ++i) {
      out.sample({{"route", row.first},
                  {"target", row.second},
                  {"fallback", i / 2 == 1 ? "true" : "false"},
                  {"outcome", i % 2 == 1 ? "failed" : "answered"}},
                 static_cast<double>(row.counts[i]));
    }
  }
}

}  // namespace warmroute
