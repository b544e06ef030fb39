#include "extensions/replicas/replica.h"

#include <gtest/gtest.h>

#include "fleet/fleet.h"

namespace warmroute::replicas {
namespace {

using namespace std::chrono_literals;

const EngineSpec kEngine{.url = "http://a", .models = {{.name = "m"}}};
const ClientKey kKey{.name = "team", .requests_per_minute = 4, .tokens_per_minute = 600};

struct Router {
  explicit Router(ReplicaId id) : replica(id, boards, owners, rates) {
    rates->keep_only({kKey.name});
    fleet.set_membership({{kEngine}});
    fleet.observe([this](const SharedSnapshot& snapshot) { replica.follow(*snapshot); });
    replica.join();
  }

  Engine& engine() const { return *fleet.snapshot()->members.at(0).engine; }

  Fleet fleet;
  std::shared_ptr<LoadBoards> boards = std::make_shared<LoadBoards>();
  ResponseOwners owners{3};
  std::shared_ptr<KeyRates> rates = std::make_shared<KeyRates>();
  Replica replica;
};

class Replicas : public testing::Test {
 protected:
  // One update from each, to all.
  void exchange(std::initializer_list<Router*> routers) {
    for (Router* from : routers) {
      const std::string bytes = encode(from->replica.compose(now));
      for (Router* to : routers) EXPECT_EQ(to->replica.apply(bytes, now), to == from);
    }
  }

  // Spends them.
  int requests_left(Router& router) {
    int count = 0;
    while (count < 100 && !router.rates->admit(kKey, 0, now).refusal) ++count;
    return count;
  }

  TimePoint now = TimePoint(1h);
  Router a{1}, b{2}, c{3};
};

TEST_F(Replicas, CountEachOthersRequestsOnce) {
  Lease first(a.engine());
  Lease second(b.engine());
  Lease third(b.engine());
  for (int round = 0; round < 3; ++round, now += 1s) exchange({&a, &b, &c});
  for (Router* router : {&a, &b, &c}) EXPECT_EQ(router->engine().in_flight(), 3U);
  EXPECT_EQ(a.engine().own_in_flight(), 1U);
  third.release();
  exchange({&a, &b, &c});
  EXPECT_EQ(c.engine().in_flight(), 2U);
}

TEST_F(Replicas, SayLittleWhileNothingChanges) {
  const Lease lease(a.engine());
  exchange({&a});
  EXPECT_TRUE(a.replica.compose(now + 5ms).empty());
  EXPECT_FALSE(a.replica.compose(now + LoadExchange::kCompleteEvery).empty());
}

TEST_F(Replicas, MakeUpForALostUpdate) {
  Lease lease(a.engine());
  exchange({&a, &b});
  lease.release();
  exchange({&a});
  EXPECT_EQ(b.engine().in_flight(), 1U);
  now += LoadExchange::kCompleteEvery;
  exchange({&a, &b});
  EXPECT_EQ(b.engine().in_flight(), 0U);
}

TEST_F(Replicas, ForgetTheLoadOfOneThatFallsSilent) {
  const Lease lease(a.engine());
  exchange({&a, &b});
  b.replica.compose(now + LoadExchange::kPeerLifetime);
  EXPECT_EQ(b.engine().in_flight(), 1U);
  b.replica.compose(now + LoadExchange::kPeerLifetime + 1ms);
  EXPECT_EQ(b.engine().in_flight(), 0U);
}

TEST_F(Replicas, ForgetAllOthersWithoutTheStoreAndAreToldAgainAtOnce) {
  const Lease lease(a.engine());
  exchange({&b, &a});
  b.replica.go_alone(now);
  EXPECT_EQ(b.engine().in_flight(), 0U);
  b.replica.join();
  exchange({&b, &a});
  EXPECT_EQ(b.engine().in_flight(), 1U);
}

TEST_F(Replicas, LearnTheLoadOfAnEngineThatTheyListLater) {
  const Lease lease(a.engine());
  b.fleet.set_membership({});
  exchange({&a, &b});
  b.fleet.set_membership({{kEngine}});
  now += LoadExchange::kCompleteEvery;
  exchange({&a, &b});
  EXPECT_EQ(b.engine().in_flight(), 1U);
}

TimeSlots slots_of(const Router& router) {
  LoadBoard::Cursor cursor;
  return router.boards->of(router.engine())->read_peers(cursor).slots;
}

TEST_F(Replicas, AgreeOnTurnsAndTakeNoneAlone) {
  for (int round = 0; round < 2; ++round, now += 1s) exchange({&a, &b, &c});
  const TimeSlots first = slots_of(a);
  EXPECT_EQ(first.round, 3 * TimeSlots::kSpacing);
  EXPECT_EQ(slots_of(b).one_ends_at, first.one_ends_at + TimeSlots::kSpacing);
  EXPECT_EQ(slots_of(c).one_ends_at, first.one_ends_at + 2 * TimeSlots::kSpacing);

  a.replica.go_alone(now);
  EXPECT_EQ(slots_of(a).round, Duration::zero());
  // Nor on an engine that was away when the store was lost.
  const SharedSnapshot keeps_engine = b.fleet.snapshot();
  b.fleet.set_membership({});
  b.replica.go_alone(now);
  b.fleet.set_membership({{kEngine}});
  EXPECT_EQ(slots_of(b).round, Duration::zero());
}

TEST_F(Replicas, FollowABoundedNumberOfOthers) {
  for (ReplicaId id = 100; id < 200; ++id) {
    a.replica.apply(encode({.from = id, .load = {.engines = {{a.engine().id, 1}}}}), now);
  }
  EXPECT_EQ(a.engine().in_flight(), LoadExchange::kMaxPeers);
}

TEST_F(Replicas, ShareOwnersWithoutPassingThemOn) {
  a.owners.remember("resp_1", "engine");
  exchange({&a, &b});
  EXPECT_EQ(b.owners.owner_of("resp_1"), "engine");
  EXPECT_TRUE(b.replica.compose(now).owners.empty());
}

TEST_F(Replicas, NeverDropAnOwnerForAnOlderOne) {
  a.owners.remember("new", "engine");
  for (const char* id : {"old", "older", "oldest"}) a.owners.recall({id, "engine"});
  EXPECT_EQ(a.owners.owner_of("oldest"), "");
  for (const char* id : {"new", "old", "older"}) EXPECT_EQ(a.owners.owner_of(id), "engine");
}

TEST_F(Replicas, KeepNoOwnerWithAnOverlongId) {
  const std::string overlong(ResponseOwners::kMaxIdBytes + 1, 'x');
  const std::vector<ResponseOwners::Entry> entries{{overlong, "engine"}, {"resp_1", overlong}};
  a.replica.apply(encode({.from = 9, .owners = entries}), now);
  for (const ResponseOwners::Entry& entry : entries) {
    a.owners.recall(entry);
    EXPECT_EQ(a.owners.owner_of(entry.response_id), "");
  }
}

TEST_F(Replicas, SpendOneAllowanceTogether) {
  exchange({&a, &b, &c});
  exchange({&a, &b, &c});
  a.rates->admit(kKey, 0, now);
  b.rates->admit(kKey, 0, now);
  exchange({&a, &b, &c});
  EXPECT_EQ(requests_left(c), 2);
  exchange({&a, &b, &c});
  EXPECT_EQ(requests_left(a), 0);
  now += 30s;
  EXPECT_EQ(requests_left(a), 2);
}

TEST_F(Replicas, PassOnARefund) {
  a.rates->admit(kKey, 600, now);
  exchange({&a, &b});
  EXPECT_EQ(requests_left(b), 0);
  a.rates->settle(kKey, 600, 10, now);
  exchange({&a, &b});
  EXPECT_EQ(requests_left(b), 3);
}

TEST_F(Replicas, GiveANewcomerNoFreshAllowance) {
  exchange({&a, &b});
  a.rates->admit(kKey, 0, now);
  exchange({&a, &b});
  b.rates->admit(kKey, 0, now);
  exchange({&c, &a, &b});
  exchange({&c, &a, &b});
  for (Router* router : {&a, &b, &c}) EXPECT_EQ(requests_left(*router), 2);
}

TEST_F(Replicas, DoNotChargeForWhatDrainedDuringAnOutage) {
  exchange({&a, &b});
  for (int minute = 0; minute < 10; ++minute, now += 1min) EXPECT_EQ(requests_left(a), 4);
  a.rates->admit(kKey, 0, now);
  a.replica.join();
  exchange({&a, &b});
  EXPECT_EQ(requests_left(b), 3);
}

}  // namespace
}  // namespace warmroute::replicas
