#include <gtest/gtest.h>

#include <thread>

#include "extensions/tracing/spans/outbox.h"
#include "extensions/tracing/spans/trace.h"
#include "lib/base/text.h"
#include "support/run_on_loop.h"

namespace warmroute::spans {
namespace {

using namespace std::chrono_literals;

const std::string kIds = "-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-";

std::string rewritten(const std::string& text) {
  const auto parent = TraceParent::parse(text);
  return parent ? parent->text() : "invalid";
}

TEST(TraceParent, IsWrittenInVersionZeroWithTheFlagsThatAreKnown) {
  EXPECT_EQ(rewritten("00" + kIds + "00"), "00" + kIds + "00");
  EXPECT_EQ(rewritten("00" + kIds + "01"), "00" + kIds + "01");
  EXPECT_EQ(rewritten("00" + kIds + "ff"), "00" + kIds + "03");
  EXPECT_EQ(rewritten("cc" + kIds + "01-more"), "00" + kIds + "01");
}

TEST(TraceParent, RefusesWhatTheStandardRefuses) {
  const std::string texts[] = {"",
                               "ff" + kIds + "01",
                               "00" + kIds + "01-more",
                               "cc" + kIds + "01more",
                               "00" + kIds + "1",
                               "00" + kIds + "0x",
                               "00-0AF7651916CD43DD8448EB211C80319C-b7ad6b7169203331-01",
                               "00-00000000000000000000000000000000-b7ad6b7169203331-01",
                               "00-0af7651916cd43dd8448eb211c80319c-0000000000000000-01"};
  for (const std::string& text : texts) EXPECT_EQ(rewritten(text), "invalid") << text;
}

TEST(TraceState, JoinsItsFieldsUpToABound) {
  http::Head head;
  head.headers = {{"tracestate", "a=1"}, {"other", "x"}, {"TraceState", "b=2"}};
  EXPECT_EQ(trace_state_of(head), "a=1,b=2");
  const std::string long_value(510, 'c');
  head.headers.push_back({"tracestate", long_value});
  EXPECT_EQ(trace_state_of(head), "");
}

TEST(Reportable, CutsBetweenCharactersAndReplacesBadBytes) {
  std::string storage;
  EXPECT_EQ(utf8_prefix("abcdef", 4, storage), "abcd");
  EXPECT_EQ(utf8_prefix("ab€", 4, storage), "ab");
  EXPECT_EQ(utf8_prefix("a\xff!", 9, storage), "a\uFFFD!");
}

TEST(Outbox, IsBoundedAndKeepsAParcelWhole) {
  run_on_loop([]() -> Task<> {
    Outbox outbox(8, 3);
    Cancellation stop;
    EXPECT_TRUE(outbox.push({"a", 2}));
    EXPECT_TRUE(outbox.push({"b", 5}));
    EXPECT_FALSE(outbox.push({"c", 2}));
    EXPECT_TRUE(outbox.push({"d", 1}));
    std::string order;
    for (int i = 0; i < 4; ++i) {
      if (i == 2) stop.cancel();
      for (const Parcel& parcel : co_await outbox.next_batch(1h, stop)) order += parcel.bytes;
      order += '|';
    }
    EXPECT_EQ(order, "a|b|d||");
  });
}

TEST(Outbox, DoesNotWaitForABatchThatCannotFill) {
  run_on_loop([]() -> Task<> {
    Outbox outbox(5, 512);
    Cancellation stop;
    EXPECT_TRUE(outbox.push({"a", 2}));
    EXPECT_TRUE(outbox.push({"b", 2}));
    EXPECT_FALSE(outbox.push({"c", 2}));
    EXPECT_EQ((co_await outbox.next_batch(1h, stop)).at(0).bytes, "a");
  });
}

TEST(Outbox, LosesNoWakingFromOtherThreads) {
  run_on_loop([]() -> Task<> {
    constexpr size_t kEach = 2000;
    Outbox outbox(2 * kEach, 4);
    Cancellation stop;
    auto fill = [&] {
      for (size_t i = 0; i < kEach; ++i) outbox.push({"x"});
    };
    const std::jthread first(fill), second(fill);
    for (size_t taken = 0; taken < 2 * kEach; taken += 4) {
      EXPECT_EQ((co_await outbox.next_batch(1h, stop)).size(), 4U);
    }
  });
}

}  // namespace
}  // namespace warmroute::spans
