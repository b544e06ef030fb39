// One sick engine of four, in virtual time, with the router's own health, retry and blame code.

#include <gtest/gtest.h>

#include <random>

#include "replay/runs.h"

namespace warmroute::replay {
namespace {

using Kind = Fault::Kind;

constexpr double kSickAt = 15;
constexpr double kHealedAt = 50;
constexpr uint32_t kOpeningBlocks = 8;

// Five new chats a second, each with a 60% chance of another turn.
Trace short_chats(double silent_share) {
  Trace trace{.block_tokens = 64};
  std::mt19937 random(1);
  auto uniform = [&random] { return static_cast<double>(random()) / std::mt19937::max(); };
  uint64_t chat = 0;
  for (double start_s = 0; start_s < kHealedAt + 30; ++chat) {
    uint32_t blocks = kOpeningBlocks;
    double arrival_s = start_s;
    do {
      add_request(trace, arrival_s, chat, blocks++, 0, 8 + random() % 16);
      arrival_s += 1 + 4 * uniform();
    } while (uniform() < 0.6);
    start_s += 0.4 * uniform();
  }
  sort_by_arrival(trace);
  silence_share(trace, silent_share);
  return trace;
}

PolicyRun run_with(Kind kind, std::string_view policy, const Trace& trace, size_t count = 4) {
  Scenario scenario = engines(count);
  scenario.fault = {kind, 0, from_seconds(kSickAt), from_seconds(kHealedAt)};
  return run(policy, trace, scenario);
}

double faulty_share_after(double grace_s, const Trace& trace, const PolicyRun& result) {
  double attempts = 0;
  double on_faulty = 0;
  for (size_t i = 0; i < trace.requests.size(); ++i) {
    if (trace.requests[i].arrival_s < kSickAt + grace_s) continue;
    attempts += result.outcomes[i].attempts_in_fault;
    on_faulty += result.outcomes[i].attempts_on_faulty;
  }
  return on_faulty / attempts;
}

// Of the chats that open from 20 to 30 s after the engine has healed.
double healed_share(const Trace& trace, const PolicyRun& result) {
  double chats = 0;
  double on_healed = 0;
  for (size_t i = 0; i < trace.requests.size(); ++i) {
    const TraceRequest& request = trace.requests[i];
    if (request.arrival_s < kHealedAt + 20 || request.block_ids.size() > kOpeningBlocks) continue;
    ++chats;
    on_healed += result.outcomes[i].engine == 0 ? 1 : 0;
  }
  return on_healed / chats;
}

TEST(Faults, NoRequestFailsAndTheEngineIsAvoidedUntilItHeals) {
  const Trace trace = short_chats(0.5);
  for (const char* policy : {"auto", "roundrobin", "prefixaware", "kvaware", "loadaware"}) {
    for (Kind kind : {Kind::status_500, Kind::status_503, Kind::error_event, Kind::abort,
                      Kind::reset, Kind::freeze}) {
      SCOPED_TRACE(testing::Message() << policy << ", fault " << static_cast<int>(kind));
      const PolicyRun result = run_with(kind, policy, trace);
      EXPECT_EQ(result.summary.rejected, 0);
      EXPECT_GT(result.summary.faulty_share, 0);
      EXPECT_LT(faulty_share_after(kind == Kind::freeze ? 10 : 2, trace, result), 0.02);
      EXPECT_GT(healed_share(trace, result), 0.15);
    }
  }
}

TEST(Faults, RequestsWithNoOutputLeaveAFrozenEngineWithinSeconds) {
  const PolicyRun result = run_with(Kind::freeze, "prefixaware", short_chats(1));
  const std::vector<double> times = sorted_times(result.outcomes, &RequestOutcome::last_token_s);
  EXPECT_GT(times.back(), 4);
  EXPECT_LT(times.back(), 6);
}

TEST(Faults, ALoneEngineFailsItsRequestsOnlyWhileItIsSick) {
  const Trace trace = short_chats(0);
  const PolicyRun result = run_with(Kind::status_500, "auto", trace, 1);
  for (size_t i = 0; i < trace.requests.size(); ++i) {
    EXPECT_EQ(result.outcomes[i].rejected, result.outcomes[i].attempts_in_fault == 1) << i;
  }
  EXPECT_GT(result.summary.rejected, 0);
  EXPECT_EQ(run_with(Kind::freeze, "auto", trace, 1).summary.rejected, 0);
}

TEST(Faults, AutoAvoidsAnEngineThatSlowsDownAndReturnsWhenItHeals) {
  for (double silent_share : {0, 1}) {
    const Trace trace = short_chats(silent_share);
    const PolicyRun result = run_with(Kind::slow, "auto", trace);
    EXPECT_LT(result.summary.faulty_share.value(), 0.05) << silent_share;
    EXPECT_GT(healed_share(trace, result), 0.15) << silent_share;
  }
}

TEST(Faults, AutoSendsFewSilentRequestsToASlowEngineBeforeTheFirstOfThemEnds) {
  Trace trace{.block_tokens = 64};
  for (uint64_t chat = 0; chat < 400; ++chat) {
    add_request(trace, 0.125 * static_cast<double>(chat), chat, 1, 0, 400);
  }
  silence_share(trace, 1);
  EXPECT_LT(faulty_share_after(5, trace, run_with(Kind::slow, "auto", trace)), 0.05);
}

}  // namespace
}  // namespace warmroute::replay
