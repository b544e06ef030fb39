#include "protocol/realtime.h"

#include <gtest/gtest.h>

namespace warmroute {
namespace {

TEST(Realtime, SumsUsageAndCountsTheDeltasOfAnUnfinishedTranscription) {
  constexpr std::string_view kDelta = R"({"type":"transcription.delta","delta":"\"usage\":{}"})";
  constexpr std::string_view kDone =
      R"({"type":"transcription.done","usage":{"prompt_tokens":10,"completion_tokens":3}})";
  RealtimeUsage usage;
  for (std::string_view event : {kDelta, kDone, kDelta, kDelta, kDone, kDelta}) {
    for (const char& c : event) usage.feed({&c, 1});
    usage.end_event();
  }
  EXPECT_EQ(usage.total(), (Usage{20, 7}));
}

TEST(Realtime, RenamesOnlyTheModelThatWasAskedFor) {
  EXPECT_EQ(rename_session_model(R"({"model":"a", "type":"session.update"})", "a", "b/c"),
            R"({"model":"b/c", "type":"session.update"})");
  EXPECT_EQ(rename_session_model(R"({"type":"session.update","session":{"model":"a"}})", "a", "b"),
            R"({"type":"session.update","session":{"model":"b"}})");
  EXPECT_FALSE(rename_session_model(R"({"type":"session.update","model":"z"})", "a", "b"));
  EXPECT_FALSE(rename_session_model(R"({"type":"other","model":"a"})", "a", "b"));
  EXPECT_FALSE(rename_session_model("{", "a", "b"));
}

}  // namespace
}  // namespace warmroute
