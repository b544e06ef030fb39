#include "extensions/console/traffic_stats.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "console/records.h"
#include "extensions/console/trouble.h"

namespace warmroute::console {
namespace {

using namespace std::chrono_literals;

constexpr TimePoint kStart(1000s);

Endings served_in(Duration first_token, int count) {
  Endings endings;
  for (; count > 0; --count) endings.add(Ending::served, first_token, {});
  return endings;
}

TEST(Endings, QuantilesAreWithinAQuarterAndLeaveOutErrors) {
  for (const Duration time : {3ms, 50ms, 1000ms, 99'000ms}) {
    Endings endings = served_in(time, 98);
    endings += served_in(10 * time, 2);
    for (int i = 0; i < 500; ++i) endings.add(Ending::failed, 1ms, {});
    EXPECT_NEAR(endings.first_token_s(0.5).value() / to_seconds(time), 1, 0.25);
    EXPECT_NEAR(endings.first_token_s(0.99).value() / to_seconds(time), 10, 2.5);
  }
  EXPECT_FALSE(Endings().first_token_s(0.5));
  EXPECT_LT(served_in(0s, 1).first_token_s(0.5).value(), 0.002);
  EXPECT_GT(served_in(24h, 1).first_token_s(0.5).value(), 800);
}

TEST(TrafficStats, ARetriedFaultCountsAgainstItsEngineOnlyAndForAMinute) {
  TrafficStats stats;
  const std::vector attempts{attempt_at("a", Verdict::engine_fault), attempt_at("b")};
  RequestRecord record = record_of("id", 200, attempts);
  record.tenant = "ann";
  stats.add(record, kStart);
  EXPECT_EQ(stats.engine("a", kStart + 59s).minute.failed, 1);
  EXPECT_EQ(stats.engine("b", kStart).minute.failed, 0);
  EXPECT_EQ(stats.tenants(kStart).at(0).minute.count, 1);
  const TrafficStats::Row route = stats.routes(kStart).at(0);
  EXPECT_EQ(std::tuple(route.name, route.target, route.minute.failed),
            std::tuple("prod", "m@new", 0));
  EXPECT_EQ(stats.totals().failed_attempts, 1);

  EXPECT_TRUE(stats.routes(kStart + 60s).empty());
  stats.add(record, kStart + 60s);
  EXPECT_EQ(stats.engine("a", kStart + 60s).minute.failed, 1);
}

TEST(TrafficStats, TroubleEndsSoonAfterTheFaultsDo) {
  TrafficStats stats;
  for (int i = 0; i < 100; ++i) stats.add(record_of("id", 500), kStart);
  EXPECT_EQ(troubles_of(stats.routes(kStart + 10s).at(0).lately),
            Troubles{"100 of the last 100 failed"});
  for (int i = 0; i < 10; ++i) stats.add(record_of("id"), kStart + 10s);
  EXPECT_EQ(troubles_of(stats.routes(kStart + 19s).at(0).lately).size(), 1);
  const TrafficStats::Row route = stats.routes(kStart + 20s).at(0);
  EXPECT_EQ(route.minute.failed, 100);
  EXPECT_EQ(troubles_of(route.lately), Troubles{});
}

TEST(TrafficStats, AFewSlowAttemptsAreNotHiddenByManyEarlierFastOnes) {
  TrafficStats stats;
  const std::vector fast{attempt_at("a")}, slow{attempt_at("a", Verdict::success, 2s)};
  for (int i = 0; i < 100; ++i) stats.add(record_of("id", 200, fast), kStart);
  for (int i = 0; i < 3; ++i) stats.add(record_of("id", 200, slow), kStart + 15s);
  EXPECT_GT(stats.engine("a", kStart + 20s).lately.first_token_s(0.5).value(), 1.5);
}

TEST(TrafficStats, MadeUpNamesGrowNoTableAndIdleTenantsMakeRoom) {
  TrafficStats stats;
  auto add = [&](const std::string& name, TimePoint now) {
    stats.add({.route = name, .target = name, .tenant = name, .status = 404}, now);
  };
  for (int i = 0; i < 3000; ++i) add(std::to_string(i), kStart);
  ASSERT_EQ(stats.routes(kStart).size(), 1);
  EXPECT_EQ(stats.routes(kStart)[0].minute.refused, 3000);
  const std::vector tenants = stats.tenants(kStart);
  ASSERT_EQ(tenants.size(), TrafficStats::kMaxTenants + 1);
  EXPECT_EQ(tenants[0].name, TrafficStats::kOthers);
  EXPECT_EQ(tenants[0].minute.count, 3000 - TrafficStats::kMaxTenants);

  stats.forget_idle(kStart + 60s);
  add("ann", kStart + 60s);
  EXPECT_EQ(stats.tenants(kStart + 60s).at(0).name, "ann");
}

TEST(TrafficStats, ARequestIsSlowByTheStandardOfItsRoute) {
  TrafficStats stats;
  auto is_slow = [&](Duration first_token, TimePoint now, Duration queued = {}) {
    RequestRecord record = record_of("id");
    record.first_token = first_token;
    record.queued = queued;
    return stats.add(record, now);
  };
  EXPECT_FALSE(is_slow(900ms, kStart));
  for (int i = 0; i < 9; ++i) EXPECT_TRUE(is_slow(5s, kStart));
  EXPECT_FALSE(is_slow(10s, kStart + 10s));
  EXPECT_TRUE(is_slow(20s, kStart + 10s));
  EXPECT_TRUE(is_slow(5s, kStart + 10s, 2s));
}

TEST(Trouble, OneEngineOfSixtyThatFailsIsSlowOrHasAQueueStandsOut) {
  std::vector<EngineSigns> engines(60,
                                   {.peers = "m", .lately = served_in(100ms, 10), .waiting = 2});
  engines[7].lately.add(Ending::failed, {}, {});
  engines[8].lately = served_in(10'100ms, 10);
  engines[9].waiting = 29;
  engines[10].lately = served_in(10s, 1);
  engines[11] = {.peers = "a larger model", .lately = served_in(10s, 10)};
  std::vector<Troubles> troubles = troubles_of(engines);
  EXPECT_EQ(troubles[7], Troubles{"1 of the last 11 failed"});
  EXPECT_TRUE(troubles[8].at(0).ends_with("s slower than its peers"));
  EXPECT_EQ(troubles[9], Troubles{"29 waiting"});
  EXPECT_EQ(std::ranges::count(troubles, Troubles{}), 57);
}

}  // namespace
}  // namespace warmroute::console
