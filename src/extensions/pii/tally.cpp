#include "extensions/pii/tally.h"

#include <algorithm>

namespace warmroute::pii {
namespace {

// The default of Prometheus's Python client, which the Python router declares for both histograms.
constexpr double kBounds[] = {0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25,
                              0.5,   0.75, 1,     2.5,  5,     7.5, 10};
// The one label of all the paths that the operator has added.
constexpr std::string_view kExtraRoutes = "other";

}  // namespace

Tally::Endpoint::Endpoint(std::string_view route_path)
    : path(route_path), success_s(kBounds), error_s(kBounds) {}

Tally::Tally(std::span<const Type> types) : types_(types.begin(), types.end()) {
  for (const ApiRoute& route : proxy_routes()) endpoints_.emplace_back(route.path);
  endpoints_.emplace_back(kExtraRoutes);
  while (scores_.size() < kTypeCount) scores_.emplace_back(kBounds);
}

void Tally::count(const ApiRoute& route, const Result<Findings, Failure>& outcome, Duration taken) {
  const std::string_view path = route.api == Api::other ? kExtraRoutes : route.path;
  Endpoint& endpoint = *std::ranges::find(endpoints_, path, &Endpoint::path);
  endpoint.requests.add();
  (outcome ? endpoint.success_s : endpoint.error_s).observe(to_seconds(taken));
  if (!outcome) return failures_[static_cast<size_t>(outcome.error())].add();
  for (Type type : outcome->types()) {
    endpoint.detected[index_of(type)].add();
    scores_[index_of(type)].observe(*outcome->score(type));
  }
}

void Tally::write(MetricsWriter& out) const {
  auto for_each_used = [&](auto write_samples) {
    for (const Endpoint& endpoint : endpoints_) {
      if (endpoint.requests.value() > 0) write_samples(Label{"endpoint", endpoint.path}, endpoint);
    }
  };
  out.counter("vllm_pii_requests_total", "Requests checked for personal data.");
  for_each_used([&](Label path, const Endpoint& counts) { out.sample({path}, counts.requests); });
  out.counter("vllm_pii_detected_total", "Requests refused, once for each type that they held.");
  for_each_used([&](Label path, const Endpoint& counts) {
    for (Type type : types_) {
      out.sample({path, {"pii_type", names_of(type).own}}, counts.detected[index_of(type)]);
    }
  });
  out.histogram("vllm_pii_detection_seconds", "How long the check of a request took.");
  for_each_used([&](Label path, const Endpoint& counts) {
    out.sample({path, {"status", "success"}}, counts.success_s);
    if (counts.error_s.count() > 0) out.sample({path, {"status", "error"}}, counts.error_s);
  });
  out.histogram("vllm_pii_detection_score", "The best score of each type in a refused request.");
  for (Type type : types_) out.sample({{"pii_type", names_of(type).own}}, scores_[index_of(type)]);
  out.counter("vllm_pii_analyzer_errors_total", "Requests that could not be checked.");
  for (size_t i = 0; i < failures_.size(); ++i) {
    out.sample({{"error_type", kFailureNames[i]}}, failures_[i]);
  }
}

}  // namespace warmroute::pii
