// How tenants share a full fleet, in virtual time.

#include <gtest/gtest.h>

#include <random>

#include "replay/runs.h"

namespace warmroute::replay {
namespace {

constexpr double kWarmUpSeconds = 30;
constexpr double kEndSeconds = 100;
constexpr TenantShare kLight{1}, kFlood{2}, kHeavy{3, 3};

class Tenants : public testing::TestWithParam<EngineProfile> {
 protected:
  void offer(TenantShare tenant, double per_s, double from_s = 0, double prompt_tokens = 2000) {
    std::mt19937 random(tenant.id);
    auto length = [&](double median) {
      return 1 + static_cast<uint32_t>(
                     median * std::min(std::lognormal_distribution(0.0, 0.5)(random), 3.0));
    };
    for (double at_s = from_s; at_s < kEndSeconds;
         at_s += std::exponential_distribution(per_s)(random)) {
      trace.requests.push_back({.arrival_s = at_s,
                                .prompt_tokens = length(prompt_tokens),
                                .output_tokens = length(100),
                                .tenant = tenant});
    }
  }

  void replay() {
    sort_by_arrival(trace);
    Scenario scenario = engines(2, GetParam());
    scenario.queue.max_requests = 1000;
    const std::vector<RequestOutcome> outcomes = run("auto", trace, scenario).outcomes;
    served = {};
    for (size_t i = 0; i < outcomes.size(); ++i) {
      const TraceRequest& request = trace.requests[i];
      Served& own = served[request.tenant.id];
      const double begun_s = request.arrival_s + outcomes[i].first_token_s;
      if (request.arrival_s > kWarmUpSeconds)
        own.waits_s.push_back(outcomes[i].rejected ? INFINITY : outcomes[i].first_token_s);
      if (outcomes[i].rejected || begun_s < kWarmUpSeconds || begun_s > kEndSeconds) continue;
      own.per_s += 1 / (kEndSeconds - kWarmUpSeconds);
      own.tokens += request.prompt_tokens + request.output_tokens;
    }
    trace = {};
  }

  double capacity_per_s() {
    offer(kFlood, 60);
    replay();
    return served[kFlood.id].per_s;
  }

  double p99_s(TenantShare tenant) {
    std::ranges::sort(served[tenant.id].waits_s);
    return quantile(served[tenant.id].waits_s, 0.99);
  }

  struct Served {
    std::vector<double> waits_s;
    double per_s = 0;
    double tokens = 0;
  };
  Trace trace;
  std::array<Served, 4> served;
};

TEST_P(Tenants, AFloodDoesLittleHarmToALightTenant) {
  const double capacity = capacity_per_s();
  offer(kLight, 0.1 * capacity);
  offer(kFlood, 0.7 * capacity);
  replay();
  const double calm_s = p99_s(kLight);
  offer(kLight, 0.1 * capacity);
  offer(kFlood, 10 * capacity);
  replay();
  EXPECT_LT(p99_s(kLight), 2 * calm_s);
  EXPECT_GT(served[kLight.id].per_s + served[kFlood.id].per_s, 0.9 * capacity);
}

TEST_P(Tenants, TwoFloodsShareTheWorkByWeightWhateverTheirSizes) {
  offer(kHeavy, 100, 0, 3000);
  offer(kFlood, 100);
  replay();
  EXPECT_NEAR(served[kHeavy.id].tokens / served[kFlood.id].tokens, 3, 0.3);
}

// Bound by prefill, by memory, and by the size of a batch.
INSTANTIATE_TEST_SUITE_P(Fleets, Tenants,
                         testing::Values(EngineProfile{},
                                         EngineProfile{.kv_capacity_tokens = 60'000},
                                         EngineProfile{.max_running = 16}));

}  // namespace
}  // namespace warmroute::replay
