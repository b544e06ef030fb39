#include "extensions/resume/stitcher.h"

#include <gtest/gtest.h>

namespace warmroute::resume {
namespace {

using State = Stitcher::State;

std::string event(std::string_view data) { return "data: " + std::string(data) + "\n\n"; }

std::string chunk(std::string_view choice, std::string_view id = "a") {
  return event(R"({"id":")" + std::string(id) + R"(","choices":[{)" + std::string(choice) + "}]}");
}

const std::string kOpening =
    event(R"({"id":"a","choices":[{"delta":{"role":"assistant"}}],"prompt_token_ids":[1]})");
const std::string kRole = chunk(R"("delta":{"role":"assistant"})");
const std::string kHi = chunk(R"("delta":{"content":"Hi"},"token_ids":[2])");
const std::string kDone = event("[DONE]");

class Stitching : public testing::Test {
 protected:
  std::string feed(std::string_view bytes) {
    std::string out;
    stitcher.feed(bytes, out);
    return out;
  }

  Terms terms = {.is_chat = true, .wants_usage = true};
  Stitcher stitcher{terms};
  Answer& answer = stitcher.answer();
};

TEST_F(Stitching, AnySplitGivesTheSameWholeEvents) {
  const std::string stream = kOpening + ": ping\r\n\r\n" + kHi + "data: {\"id\":";
  for (size_t cut = 0; cut <= stream.size(); ++cut) {
    Stitcher each(terms);
    std::string out;
    each.feed(stream.substr(0, cut), out);
    each.feed(stream.substr(cut), out);
    EXPECT_EQ(out, kRole + ": ping\n\n" + chunk(R"("delta":{"content":"Hi"})"));
  }
}

TEST_F(Stitching, ACompletionBecomesTheRestOfTheChat) {
  feed(kOpening + kHi);
  stitcher.begin_leg();
  EXPECT_EQ(feed(chunk(R"("text":"!","prompt_token_ids":[1,2],"token_ids":[3])", "b")),
            chunk(R"("delta":{"content":"!"})"));
  EXPECT_EQ(feed(event(R"({"choices":[],"usage":{"prompt_tokens":2,"completion_tokens":1,)"
                       R"("prompt_tokens_details":{"cached_tokens":2}}})")),
            event(R"({"choices":[],"usage":{"prompt_tokens":1,"total_tokens":3,)"
                  R"("completion_tokens":2,"prompt_tokens_details":{"cached_tokens":1}}})"));
}

TEST_F(Stitching, ALegWithAnotherPromptGivesNothing) {
  feed(kOpening + kHi);
  stitcher.begin_leg();
  EXPECT_EQ(feed(kOpening + kHi), "");
  EXPECT_EQ(stitcher.state(), State::other_context);
}

TEST_F(Stitching, TokensThatShowedNoTextAreForgotten) {
  feed(kOpening + kHi);
  EXPECT_EQ(feed(chunk(R"("delta":{"content":""},"token_ids":[3])")), "");
  stitcher.begin_leg();
  EXPECT_EQ(answer.context, (std::vector<uint32_t>{1, 2}));
  EXPECT_TRUE(answer.is_settled);
}

TEST_F(Stitching, AnAnswerThatStartsAgainHasOneRole) {
  EXPECT_EQ(feed(kOpening), kRole);
  stitcher.begin_leg();
  EXPECT_EQ(feed(kOpening), "");
}

TEST_F(Stitching, ALegBreaksOnAnythingButAnAnswer) {
  feed(kOpening + kHi);
  for (const std::string& fault :
       {event(R"({"error":{"message":"dead","code":500}})"), kDone, event("<html>"),
        event(R"({"object":"error","message":"dead","code":400})"),
        chunk(R"("delta":{},"finish_reason":"abort")"), std::string((32 << 20) + 1, 'x')}) {
    EXPECT_EQ(feed(fault), "");
    EXPECT_EQ(stitcher.state(), State::broken) << fault.substr(0, 80);
    stitcher.begin_leg();
  }
}

TEST_F(Stitching, ARefusalOfTheRequestIsPassedOn) {
  const std::string refusal = event(R"({"error":{"message":"too long","code":400}})") + kDone;
  EXPECT_EQ(feed(refusal), refusal);
  EXPECT_EQ(stitcher.state(), State::done);
}

TEST_F(Stitching, AFinishedAnswerNeedsNoOtherEngine) {
  feed(kOpening + chunk(R"("delta":{"content":"Hi"},"token_ids":[2],"finish_reason":"stop")"));
  std::string out;
  stitcher.end_if_finished(out);
  EXPECT_EQ(out, event(R"({"id":"a","choices":[],"usage":{"prompt_tokens":1,"total_tokens":2,)"
                       R"("completion_tokens":1}})") +
                     kDone);
}

TEST_F(Stitching, TextOffsetsGoOnFromTheSeam) {
  terms.is_chat = false;
  feed(chunk(R"("text":"\u00e9a","prompt_token_ids":[1],"token_ids":[2])"));
  stitcher.begin_leg();
  EXPECT_EQ(feed(chunk(R"("text":"b","logprobs":{"text_offset":[0],"tokens":["b"]},)"
                       R"("prompt_token_ids":[1,2],"token_ids":[3])")),
            chunk(R"("text":"b","logprobs":{"text_offset":[2],"tokens":["b"]})"));
}

TEST_F(Stitching, AStreamThatCannotBeContinuedKeepsNothing) {
  feed(kOpening + chunk(R"("delta":{"tool_calls":[{}]},"token_ids":[2])"));
  for (int i = 0; i < 1000; ++i) feed(kHi);
  EXPECT_EQ(answer.obstacle, Obstacle::tool_call);
  EXPECT_LT(stitcher.kept_bytes(), 100);
}

TEST(Settling, AddsWhatTheEngineHeldBackAndTakesBackHalfACharacter) {
  Answer answer = {.context = {1, 2, 3, 4},
                   .output_tokens = 3,
                   .text = "aa",
                   .is_settled = false,
                   .characters_held_by_engine = 2};
  answer.settle("prompt aaa\u00e9\uFFFD");
  EXPECT_FALSE(answer.is_settled);
  EXPECT_EQ(answer.context.size(), 3);
  answer.settle("prompt aaa\u00e9");
  EXPECT_TRUE(answer.is_settled);
  EXPECT_EQ(answer.text, "aaa\u00e9");
}

TEST(Settling, GivesUpWhenNoTokenEndsTheText) {
  Answer answer = {.context = {1, 2}, .output_tokens = 1, .text = "a", .is_settled = false};
  answer.settle("prompt a<");
  EXPECT_EQ(answer.obstacle, Obstacle::unclear_seam);
}

}  // namespace
}  // namespace warmroute::resume
