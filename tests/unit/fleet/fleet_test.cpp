#include "fleet/fleet.h"

#include <gtest/gtest.h>

#include "fleet/engine_state.h"
#include "lib/telemetry/log.h"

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

TEST(Fleet, ADrainedEngineIsNoCandidateEvenAsTheLastButCanBePinned) {
  Fleet fleet;
  fleet.set_membership({{kA}});
  const std::shared_ptr<Engine> engine = fleet.snapshot()->members[0].engine;
  Lease lease(*engine);
  EXPECT_FALSE(fleet.set_drained("unknown", true));
  ASSERT_TRUE(fleet.set_drained(engine->id, true));
  EXPECT_TRUE(candidates(fleet)->empty());
  EXPECT_EQ(fleet.snapshot()->find_model("m")->find_engine(engine->id), engine.get());

  EXPECT_EQ(state_of(fleet.snapshot()->members[0]), "draining");
  lease.release();
  engine->set_peers_in_flight(1);
  EXPECT_EQ(state_of(fleet.snapshot()->members[0]), "draining");
  engine->set_peers_in_flight(0);
  EXPECT_EQ(state_of(fleet.snapshot()->members[0]), "drained");
}

TEST(Fleet, OnlyTheOldestDrainsOfAbsentEnginesAreForgotten) {
  log::configure({.level = log::Level::warning});
  Fleet fleet;
  std::vector<std::string> ids;
  for (int pod = 0; pod < 1100; ++pod) {
    fleet.set_membership({{kA, {.url = "http://b", .name = std::to_string(pod)}}});
    if (pod == 0) fleet.set_drained(fleet.snapshot()->members[0].engine->id, true);
    fleet.set_drained(ids.emplace_back(fleet.snapshot()->members[1].engine->id), true);
  }
  fleet.set_membership({});
  fleet.set_membership({{kA}});
  EXPECT_TRUE(fleet.snapshot()->members[0].drained);
  EXPECT_FALSE(fleet.set_drained(ids.front(), false));
  EXPECT_TRUE(fleet.set_drained(ids[100], false));
}

TEST(Fleet, ADroppedEngineIsShownOnceAndOnlyWhileItHasRequests) {
  Fleet fleet;
  fleet.set_membership({{kA}});
  Lease lease(*(*candidates(fleet))[0].engine);
  for (int round = 0; round < 2; ++round) {
    fleet.set_membership({{kA}});
    EXPECT_EQ(engines_to_show(*fleet.snapshot()).size(), 1U);
    fleet.set_membership({});
    const std::vector<Member> shown = engines_to_show(*fleet.snapshot());
    ASSERT_EQ(shown.size(), 1U);
    EXPECT_EQ(state_of(shown[0]), "leaving");
  }
  lease.release();
  EXPECT_TRUE(engines_to_show(*fleet.snapshot()).empty());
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
