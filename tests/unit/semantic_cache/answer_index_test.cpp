#include "extensions/semantic_cache/answer_index.h"

#include <gtest/gtest.h>

#include <cmath>

namespace warmroute::semantic {
namespace {

Digest named(std::string_view name) { return Hasher().add(name).finish(); }

Embedding at_angle(float angle, int64_t space = 0) {
  std::vector<float> values(19);  // both the lanes and the remainder of the product
  values.front() = 3 * std::cos(angle);
  values.back() = 3 * std::sin(angle);
  return Embedding::of(space, values).value();
}

Entry entry_of(std::string_view name, float angle = 0, std::string_view scope = "") {
  return {named(name), named(scope), at_angle(angle), std::string(name)};
}

std::string nearest(AnswerIndex& index, const Embedding& embedding, double threshold = 0.9) {
  const auto hit = index.find_nearest(named(""), embedding, threshold, 0);
  return hit ? hit->entry->answer : "miss";
}

TEST(Embedding, RefusesAVectorWithNoDirection) {
  EXPECT_FALSE(Embedding::of(0, {}));
  EXPECT_FALSE(Embedding::of(0, {0, 0}));
  EXPECT_FALSE(Embedding::of(0, {1, NAN}));
  EXPECT_FALSE(Embedding::of(0, {1, INFINITY}));
}

TEST(AnswerIndex, FindsTheNearestOfItsOwnScopeAndSpace) {
  AnswerIndex index({});
  index.add(entry_of("far", 0.4F));
  index.add(entry_of("near", 0.2F));
  index.add(entry_of("another's", 0, "another"));
  EXPECT_EQ(nearest(index, at_angle(0)), "near");
  EXPECT_NEAR(index.find_nearest(named(""), at_angle(0), 0, 0)->similarity, std::cos(0.2), 1e-6);
  EXPECT_EQ(nearest(index, at_angle(0), 0.99), "miss");
  EXPECT_EQ(nearest(index, at_angle(0.2F, 1), 0), "miss");
  EXPECT_EQ(nearest(index, Embedding::of(0, {1}).value(), 0), "miss");
}

TEST(AnswerIndex, DropsTheLeastRecentlyUsed) {
  AnswerIndex index({.entries = 2});
  index.add(entry_of("a", 0));
  index.add(entry_of("b", 1));
  ASSERT_TRUE(index.find_identical(named("a"), 0));
  index.add(entry_of("c", 2));
  index.add(entry_of("c", 2));
  EXPECT_EQ(nearest(index, at_angle(0)), "a");
  EXPECT_EQ(nearest(index, at_angle(1)), "miss");
  EXPECT_EQ(nearest(index, at_angle(2)), "c");
  EXPECT_EQ(index.size(), 2);
  EXPECT_EQ(index.evictions(), 1);
}

TEST(AnswerIndex, StaysWithinItsMemory) {
  AnswerIndex index({.bytes = 5000});
  for (int number = 0; number < 100; ++number) {
    index.add(entry_of(std::string(1000, 'a') + std::to_string(number)));
    ASSERT_LE(index.bytes(), 5000);
  }
  index.add(entry_of(std::string(5000, 'a')));
  EXPECT_EQ(index.size(), 3);
}

TEST(AnswerIndex, ForgetsWhatHasExpired) {
  AnswerIndex index({.age = std::chrono::seconds(1)});
  index.add(entry_of("a"));
  EXPECT_TRUE(index.find_identical(named("a"), 1000));
  EXPECT_FALSE(index.find_identical(named("a"), 1001));
  EXPECT_FALSE(index.find_nearest(named(""), at_angle(0), 0, 1001));
  index.drop_expired(1001);
  EXPECT_EQ(index.bytes(), 0);
}

TEST(AnswerIndex, ReportsOnlyWhatTheFileLacks) {
  AnswerIndex index({.entries = 2});
  for (const char* name : {"never saved", "a", "b"}) index.add(entry_of(name));
  Changes changes = index.take_changes();
  EXPECT_EQ(changes.added.size(), 2);
  EXPECT_TRUE(changes.dropped.empty());
  EXPECT_TRUE(index.take_changes().empty());

  index.find_identical(named("a"), 0);
  index.add(entry_of("c"));
  changes = index.take_changes();
  EXPECT_EQ(changes.dropped, std::vector{named("b")});
  EXPECT_EQ(changes.used.at(0).entry->answer, "a");
  EXPECT_EQ(changes.added.at(0).entry->answer, "c");
}

}  // namespace
}  // namespace warmroute::semantic
