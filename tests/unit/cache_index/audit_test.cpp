#include <gtest/gtest.h>

#include "support/indexed_fleet.h"

namespace warmroute {
namespace {

using namespace std::chrono_literals;

struct AuditedEngine : IndexedFleet {
  enum class Events { right, other_tokens, none };

  AuditedEngine() : IndexedFleet(engine_specs(1)) { index->set_events_live(engine(0), true); }

  std::optional<EventDoubt> serve(int count, Events events, uint32_t predicted = 0,
                                  std::optional<uint32_t> cached = std::nullopt) {
    std::optional<EventDoubt> doubt;
    while (count-- > 0) {
      last = tokens_from(next_token += 1000, 640);
      send(0, last);
      if (events != Events::none) announce(0, events == Events::right ? last : TokenList{7} + last);
      index->confirm(keys(last), engine(0), predicted, cached, now += 5s);
      index->expire(now);
      doubt = index->review_events(engine(0));
    }
    return doubt;
  }

  uint32_t next_token = 0;
  TokenList last;
};

using enum AuditedEngine::Events;

TEST(EventAudit, ToleratesMissesThatComeNowAndThen) {
  AuditedEngine kv;
  for (int round = 0; round < 20; ++round) {
    EXPECT_FALSE(kv.serve(3, right, 320, 320));
    EXPECT_FALSE(kv.serve(3, none, 320, 0));
  }
}

TEST(EventAudit, NamesEachKindOfDisagreement) {
  EXPECT_EQ(AuditedEngine().serve(16, none), EventDoubt::silent);
  EXPECT_EQ(AuditedEngine().serve(16, other_tokens), EventDoubt::other_tokens);
  EXPECT_EQ(AuditedEngine().serve(16, right, 600, 0), EventDoubt::too_many_hits);
  EXPECT_EQ(AuditedEngine().serve(16, right, 0, 400), EventDoubt::too_few_hits);
}

TEST(EventAudit, InDoubtOnlyEstimatesCountUntilTheEventsAgreeAgain) {
  AuditedEngine kv;
  kv.serve(1, other_tokens);
  const TokenList first = kv.last;
  EXPECT_EQ(kv.matched(first)[0], 0);
  ASSERT_TRUE(kv.serve(15, other_tokens));
  EXPECT_EQ(kv.matched(first)[0], 640);
  EXPECT_EQ(kv.matched(TokenList{7} + first)[0], 0);
  EXPECT_TRUE(kv.serve(400, other_tokens));
  EXPECT_EQ(kv.matched(kv.last)[0], 640);

  EXPECT_FALSE(kv.serve(16, right));
  EXPECT_EQ(kv.matched(kv.last)[0], 640);
  EXPECT_EQ(kv.index->blocks_held(kv.engine(0)).estimated, 0);
}

}  // namespace
}  // namespace warmroute
