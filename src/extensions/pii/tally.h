#pragma once

#include <array>
#include <deque>
#include <span>
#include <vector>

#include "extensions/pii/analyzer.h"
#include "lib/telemetry/metrics.h"

namespace warmroute::pii {

// The metrics of PII detection. Any thread.
class Tally {
 public:
  explicit Tally(std::span<const Type> types);

  void count(const ApiRoute& route, const Result<Findings, Failure>& outcome, Duration taken);
  void write(MetricsWriter& out) const;

 private:
  struct Endpoint {
    explicit Endpoint(std::string_view route_path);

    std::string_view path;
    Counter requests;
    std::array<Counter, kTypeCount> detected;
    Histogram success_s;
    Histogram error_s;
  };

  const std::vector<Type> types_;
  std::deque<Endpoint> endpoints_;
  std::deque<Histogram> scores_;  // by type
  std::array<Counter, std::size(kFailureNames)> failures_;
};

}  // namespace warmroute::pii
