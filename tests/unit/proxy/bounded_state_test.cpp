#include <gtest/gtest.h>

#include "proxy/metrics/recent_requests.h"
#include "proxy/response_owners.h"

namespace warmroute {
namespace {

using namespace std::chrono_literals;

TEST(ResponseOwners, ForgetsTheLeastRecentlyUsed) {
  ResponseOwners owners(2);
  owners.remember("resp_1", "a");
  owners.remember("resp_2", "b");
  EXPECT_EQ(owners.owner_of("resp_1"), "a");
  owners.remember("resp_3", "c");
  EXPECT_EQ(owners.owner_of("resp_2"), "");
  EXPECT_EQ(owners.owner_of("resp_1"), "a");
  EXPECT_EQ(owners.owner_of("resp_3"), "c");
}

TEST(RecentRequests, SamplesLeaveWithTheWindow) {
  RecentRequests recent(60s);
  const TimePoint start(1000h);
  recent.at(start).latency_s.add(1);
  recent.at(start + 30s).latency_s.add(3);
  EXPECT_EQ(recent.total(start + 50s).latency_s.value(), 2);
  EXPECT_EQ(recent.total(start + 70s).latency_s.value(), 3);
  EXPECT_EQ(recent.total(start + 100s).latency_s.value(), -1);
}

}  // namespace
}  // namespace warmroute
