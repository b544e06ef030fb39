#include "extensions/replicas/update.h"

#include <gtest/gtest.h>

namespace warmroute::replicas {
namespace {

Update full_update() {
  const FlightEvent event{FlightEvent::Step::withdrawn, UINT64_MAX, 100, 5e11, 7};
  return {UINT64_MAX - 1,
          Update::Occasion::joining,
          {true, {{"engine", 3, {2, 1000.4, 900, 50}, {event}}}},
          {{"resp_1", "engine"}},
          {{"team", 0.5, 6000, 1, -12.25}},
          {{"other", 60, 0, 30, 0}}};
}

TEST(Update, KeepsEveryField) {
  const Update read = decode_update(encode(full_update())).value();
  EXPECT_EQ(encode(read), encode(full_update()));
  EXPECT_EQ(read.from, UINT64_MAX - 1);
  EXPECT_EQ(read.occasion, Update::Occasion::joining);
  EXPECT_TRUE(read.load.is_complete);
  EXPECT_EQ(read.load.engines.at(0).level.context_tokens, 1000);
  EXPECT_EQ(read.load.engines.at(0).events.at(0).prefill_pairs, 5e11);
  EXPECT_EQ(read.owners.at(0).response_id, "resp_1");
  EXPECT_EQ(read.spent.at(0).requests_per_minute, 0.5);
  EXPECT_EQ(read.spent.at(0).tokens, -12.25);
  EXPECT_EQ(read.levels.at(0).requests, 30);
}

TEST(Update, RefusesWhatIsCutShortOrRunsOn) {
  const std::string bytes = encode(full_update());
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_FALSE(decode_update(bytes.substr(0, size))) << size;
  }
  EXPECT_FALSE(decode_update(bytes + '\1'));
}

TEST(Update, NamesAnotherFormat) {
  std::string bytes = encode({});
  bytes[1] = 2;
  EXPECT_EQ(decode_update(bytes).error(), "its format is 2, and this router's is 1");
}

TEST(Update, BoundsAmounts) {
  const Update sent{.load = {.engines = {{"engine", UINT32_MAX, {-5, 1e300}}}}};
  const EngineLoad read = decode_update(encode(sent)).value().load.engines.at(0);
  EXPECT_EQ(read.in_flight, 1'000'000U);
  EXPECT_EQ(read.level.requests, 0);
  EXPECT_EQ(read.level.context_tokens, 1e10);
}

}  // namespace
}  // namespace warmroute::replicas
