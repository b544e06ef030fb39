#include "placement/auto/time_slots.h"

#include <gtest/gtest.h>

namespace warmroute {
namespace {

using namespace std::chrono_literals;

TEST(TimeSlots, ComeRoundOnBothSidesOfTheKnownOne) {
  const TimeSlots slots{TimePoint(100ms), 15ms};
  for (Duration shift : {-30ms, 0ms, 45ms}) {
    EXPECT_EQ(slots.first_from(TimePoint(90ms + shift)), TimePoint(97ms + shift));
    EXPECT_EQ(slots.first_from(TimePoint(99ms + shift)), TimePoint(99ms + shift));
    EXPECT_EQ(slots.first_from(TimePoint(100ms + shift)), TimePoint(112ms + shift));
  }
  EXPECT_EQ(TimeSlots{}.first_from(TimePoint(7ms)), TimePoint(7ms));
}

TEST(Crowding, CountsWhatOthersPlaceJustBeforeOrAfter) {
  Crowding crowding;
  crowding.count_peers(9000, TimePoint(1s));
  crowding.count_peers(100, TimePoint(2s));
  crowding.count_own(2, TimePoint(2s));
  crowding.count_peers(50, TimePoint(2s));
  crowding.count_peers(9000, TimePoint(3s));
  EXPECT_NEAR(crowding.tokens(), 150, 0.01);
}

}  // namespace
}  // namespace warmroute
