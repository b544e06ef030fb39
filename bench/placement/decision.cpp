// Times auto's decisions among 256 busy engines, within a replay, so that its state is realistic
// and the processor's caches are as cold as other work leaves them. Prints JSON.

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "placement/auto/auto.h"
#include "simulation/replay/simulation.h"
#include "simulation/replay/summary.h"
#include "simulation/replay/workloads.h"

namespace warmroute {
namespace {

constexpr size_t kEngines = 256;
constexpr size_t kRequests = 40'000;

std::vector<double> times_us;

// A decision is the choice and, if the request is sent, its commit.
class Timed : public Policy {
 public:
  Timed(std::unique_ptr<Policy> inner, const PolicyContext& context)
      : Policy(inner->needs(), {context.kv_index, context.prefix_index}),
        inner_(std::move(inner)) {}

  void sync(const Query& query) override {
    started_at_ = Clock::now();
    inner_->sync(query);
  }
  Decision choose(const Query& query) const override {
    const Decision decision = inner_->choose(query);
    times_us.push_back(to_seconds(Clock::now() - started_at_) * 1e6);
    return decision;
  }
  std::unique_ptr<Flight> commit(const Query& query, const Decision& decision) override {
    const TimePoint start = Clock::now();
    auto flight = inner_->commit(query, decision);
    times_us.back() += to_seconds(Clock::now() - start) * 1e6;
    return flight;
  }
  Demand demand(const Query& query) const override { return inner_->demand(query); }

 private:
  std::unique_ptr<Policy> inner_;
  TimePoint started_at_;
};

std::unique_ptr<Policy> make_timed(const PolicyContext& context, std::string_view model) {
  return std::make_unique<Timed>(make_auto(context, model), context);
}

int run() {
  replay::Trace trace = replay::generate_workload("chat", kEngines, 1);
  trace.requests.resize(kRequests);
  const replay::Scenario scenario{.engines = std::vector<EngineProfile>(kEngines)};
  if (!replay::simulate(trace, scenario, {.policy = {"auto", make_timed}})) return 1;
  // In the first half the engines are still filling.
  times_us.erase(times_us.begin(), times_us.begin() + kRequests / 2);
  std::ranges::sort(times_us);
  fmt::print(R"({{"mean_us": {}, "p50_us": {}, "p99_us": {}}})"
             "\n",
             std::reduce(times_us.begin(), times_us.end()) / static_cast<double>(times_us.size()),
             replay::quantile(times_us, 0.5), replay::quantile(times_us, 0.99));
  return 0;
}

}  // namespace
}  // namespace warmroute

int main() { return warmroute::run(); }
