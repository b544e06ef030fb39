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

// A decision is the choice and, if the request is sent, the note of it.
class Timed : public Policy {
 public:
  explicit Timed(std::unique_ptr<Policy> inner) : inner_(std::move(inner)) {}

  Decision choose_or_hold(const RequestFacts& facts, const Candidates& candidates, Duration waited,
                          TimePoint now) override {
    const TimePoint start = Clock::now();
    const Decision decision = inner_->choose_or_hold(facts, candidates, waited, now);
    times_us.push_back(to_seconds(Clock::now() - start) * 1e6);
    return decision;
  }
  std::unique_ptr<Flight> follow(const RequestFacts& facts, const Engine& engine,
                                 TimePoint now) override {
    const TimePoint start = Clock::now();
    auto flight = inner_->follow(facts, engine, now);
    times_us.back() += to_seconds(Clock::now() - start) * 1e6;
    return flight;
  }

  Needs needs() const override { return inner_->needs(); }
  void look_up(RequestFacts& facts, const Candidates& candidates, TimePoint now) const override {
    inner_->look_up(facts, candidates, now);
  }
  Decision choose(const RequestFacts& facts, const Candidates& candidates, TimePoint now) override {
    return inner_->choose(facts, candidates, now);
  }
  void begin_review(TimePoint now) override { inner_->begin_review(now); }
  Duration handicap(const RequestFacts& facts, const Candidates& candidates,
                    Duration waited) override {
    return inner_->handicap(facts, candidates, waited);
  }
  void remember(const RequestFacts& facts, const Engine& engine, std::optional<uint32_t> rank,
                TimePoint now) const override {
    inner_->remember(facts, engine, rank, now);
  }

 private:
  std::unique_ptr<Policy> inner_;
};

std::unique_ptr<Policy> make_timed(const PolicyContext& context, std::string_view model) {
  return std::make_unique<Timed>(make_auto(context, model));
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
