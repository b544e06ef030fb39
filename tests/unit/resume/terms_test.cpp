#include "extensions/resume/terms.h"

#include <gtest/gtest.h>

#include "extensions/resume/continuation.h"
#include "support/requests.h"

namespace warmroute::resume {
namespace {

constexpr std::string_view kCompletionsPath = "/v1/completions";

TEST(ResumeTerms, NameWhatCannotBeContinued) {
  const std::pair<std::string_view, std::optional<Obstacle>> cases[] = {
      {R"("response_format":{"type":"json_object"})", Obstacle::structured_output},
      {R"("structured_outputs":{"regex":"a"})", Obstacle::structured_output},
      {R"("guided_choice":["a"])", Obstacle::structured_output},
      {R"("tool_choice":"required")", Obstacle::structured_output},
      {R"("tool_choice":{"type":"function"})", Obstacle::structured_output},
      {R"("n":2)", Obstacle::several_choices},
      {R"("n":"2")", Obstacle::several_choices},
      {R"("prompt":["a","b"])", Obstacle::several_choices},
      {R"("prompt":[[1],[2]])", Obstacle::several_choices},
      {R"("seed":0)", Obstacle::sampler_state},
      {R"("frequency_penalty":-0.5)", Obstacle::sampler_state},
      {R"("echo":true)", Obstacle::prompt_kind},
      {R"("response_format":{"type":"text"},"tool_choice":"auto","n":1)", std::nullopt},
      {R"("presence_penalty":0.0,"bad_words":[],"echo":false,"seed":null)", std::nullopt},
      {R"("seed":7,"temperature":0,"repetition_penalty":1.2)", std::nullopt},
      {R"("prompt":[1,2])", std::nullopt},
      {R"("prompt":["a"])", std::nullopt},
  };
  for (const auto& [members, obstacle] : cases) {
    EXPECT_EQ(Terms::of(request_with(members)).obstacle, obstacle) << members;
  }
}

TEST(ResumeTerms, ReadTheLimitAsTheEngineDoes) {
  EXPECT_EQ(Terms::of(request_with(R"("max_tokens":5,"max_completion_tokens":7)")).max_tokens, 7);
  EXPECT_EQ(Terms::of(request_with(R"("max_tokens":"5")")).max_tokens, 5);
  EXPECT_EQ(Terms::of(request_with(R"("max_tokens":null)")).max_tokens, std::nullopt);
  EXPECT_EQ(Terms::of(request_with(R"("max_tokens":null)", kCompletionsPath)).max_tokens, 16);
}

TEST(StopStrings, FindTheOneThatEndsFirstInNewText) {
  const auto stops = StopStrings::read(JsonValue(R"(["abcd","bc","\u00e9\u00e9"])"), false);
  EXPECT_EQ(stops->held_characters(), 3);
  EXPECT_EQ(stops->find("xabcd", 2)->stop, "bc");
  EXPECT_EQ(stops->find("xabcd", 4)->text_end, 1);
  EXPECT_FALSE(stops->find("xabcd", 5));

  const auto kept = StopStrings::read(JsonValue(R"("bc")"), true);
  EXPECT_EQ(kept->held_characters(), 0);
  EXPECT_EQ(kept->find("xabcd", 3)->text_end, 4);
}

const Answer kAnswer = {
    .context = {1, 2, 3}, .prompt_tokens = 1, .output_tokens = 2, .text = "a\""};

TEST(Continuation, OfAChatOnTheCompletionsRouteKeepsOnlySampling) {
  const Request chat =
      request_with(R"("messages":[],"logprobs":false,"top_p":0.5,"stop":"x","min_tokens":5)");
  const Request next = completion_of(chat, Terms::of(chat), kAnswer, 8);
  EXPECT_EQ(next.route().path, kCompletionsPath);
  EXPECT_EQ(next.body(),
            R"({"model":"m","top_p":0.5,"min_tokens":3,"max_tokens":8,"prompt":[1,2,3]})");
}

TEST(Continuation, OnTheChatRouteCarriesTheTextAndTheTokens) {
  const Request chat = request_with(R"("messages":[{"content":"q"}],"max_completion_tokens":9)");
  const Request next = chat_continuing(chat, Terms::of(chat), kAnswer);
  EXPECT_EQ(next.field("messages").raw(),
            R"([{"content":"q"},{"role":"assistant","content":"a\""}])");
  EXPECT_EQ(next.field("kv_transfer_params").raw(), R"({"prompt_token_ids":[1,2,3]})");
  EXPECT_EQ(next.max_tokens(), 7);
}

TEST(Continuation, IsNotMadeFromABodyThatItWouldMultiplyOrOverfill) {
  EXPECT_TRUE(can_be_rewritten(request_with(R"("prompt":"a")")));
  EXPECT_FALSE(can_be_rewritten(request_with(R"("prompt":"a","prompt":"b")")));
  std::string members = R"("a":0)";
  for (size_t i = 2; i < JsonView::kMaxMembers; ++i) members += R"(,"a":0)";
  EXPECT_FALSE(can_be_rewritten(request_with(members)));
}

TEST(Continuation, NeverReplacesMediaWithTokens) {
  const Request chat = request_with(R"("messages":[{"content":[{"type":"image_url"}]}])");
  const Terms terms = Terms::of(chat);
  EXPECT_TRUE(terms.needs_chat_route());
  EXPECT_FALSE(chat_continuing(chat, terms, kAnswer).field("kv_transfer_params"));
}

}  // namespace
}  // namespace warmroute::resume
