#include "fleet/fleet.h"

#include <gtest/gtest.h>

namespace warmroute {
namespace {

const EngineSpec kA{.url = "http://a", .models = {{.name = "m"}}};
const EngineSpec kB{.url = "http://b", .models = {{.name = "m"}}};

SharedCandidates candidates(const Fleet& fleet) {
  return fleet.snapshot()->find_model("m")->candidates;
}

TEST(Fleet, AnEngineThatRejoinsKeepsTheLoadOfItsOpenRequests) {
  Fleet fleet;
  fleet.set_membership({{kA}});
  Lease lease(*(*candidates(fleet))[0].engine);
  fleet.set_membership({{kB}});
  fleet.set_membership({{kB, kA}});
  const SharedCandidates both = candidates(fleet);
  EXPECT_EQ((*both)[0].engine->in_flight(), 1U);
  EXPECT_NE((*both)[0].engine->slot, (*both)[1].engine->slot);
  lease.release();
  lease.release();
  EXPECT_EQ((*both)[0].engine->in_flight(), 0U);
  EXPECT_EQ((*both)[0].engine->prefilling(), 0U);
}

TEST(Fleet, AModelStaysKnownWithoutEngines) {
  Fleet fleet;
  fleet.set_membership({{kA}});
  fleet.set_membership({});
  EXPECT_TRUE(candidates(fleet)->empty());
}

TEST(Fleet, APollCannotWakeAnEngineThatIsFallingAsleep) {
  Fleet fleet;
  fleet.set_membership({{kA}});
  fleet.begin_sleep_call(kA.url);
  fleet.set_asleep(kA.url, false);
  EXPECT_TRUE(candidates(fleet)->empty());
  fleet.end_sleep_call(kA.url);
  fleet.set_asleep(kA.url, false);
  EXPECT_EQ(candidates(fleet)->size(), 1U);
}

}  // namespace
}  // namespace warmroute
