#include <gtest/gtest.h>

#include <algorithm>
#include <string>

#include "simulation/server/job.h"
#include "simulation/server/prompts.h"

namespace warmroute::sim {
namespace {

const Model kModel{.name = "m", .tokenizer = Tokenizer("m")};

Tokens encoded(std::string_view text, const Tokenizer& tokenizer = kModel.tokenizer) {
  Tokens tokens;
  tokenizer.encode(text, tokens);
  return tokens;
}

Tokens chat(std::string_view body) {
  return chat_prompt(kModel.tokenizer, JsonView::parse(body).value()).value();
}

bool starts_with(const Tokens& whole, const Tokens& start) {
  return std::ranges::mismatch(start, whole).in1 == start.end();
}

TEST(SimTokenizer, DecodesEveryByteThatItEncoded) {
  std::string text = "Grüße,  世界!\n";
  for (int byte = 0; byte < 256; ++byte) text += static_cast<char>(byte);
  EXPECT_EQ(kModel.tokenizer.decode(encoded(text)), text);
}

TEST(SimTokenizer, TakesFourBytesOrAWordAtATime) {
  EXPECT_EQ(encoded(std::string(400, 'x')).size(), 100);
  EXPECT_EQ(encoded(" one two a b").size(), 4);
}

TEST(SimTokenizer, DiffersByModel) {
  EXPECT_NE(encoded("same", Tokenizer("a")), encoded("same", Tokenizer("b")));
}

TEST(SimJob, ContinuesTheSameWayFromAnyPointOfItsOutput) {
  const Job whole(kModel, "", encoded("Once upon a time"), 20);
  const Job rest(kModel, "", Tokens(whole.tokens().begin(), whole.tokens().end() - 7), 7);
  EXPECT_EQ(rest.tokens(), whole.tokens());
}

TEST(SimJob, SharesNoBlockAcrossSaltsOrAdapters) {
  const Tokens prompt = encoded(std::string(64, 'x'));
  const Model adapter{.name = "tuned", .lora_id = 1, .tokenizer = kModel.tokenizer};
  const auto plain = Job(kModel, "", prompt, 1).block_hashes(4);
  ASSERT_EQ(plain.size(), 4);
  for (const Job& other : {Job(kModel, "salt", prompt, 1), Job(adapter, "", prompt, 1)}) {
    EXPECT_EQ(std::ranges::find_first_of(plain, other.block_hashes(4)), plain.end());
  }
}

TEST(SimChatTemplate, StartsTheNextTurnWithThePromptAndTheAnswer) {
  const Job first(kModel, "", chat(R"({"messages":[{"role":"user","content":"Hello"}]})"), 9);
  const Tokens second =
      chat(R"({"messages":[{"role":"user","content":"Hello"},)"
           R"({"role":"assistant","content":")" +
           kModel.tokenizer.decode(first.output()) + R"("},{"role":"user","content":"More"}]})");
  EXPECT_TRUE(starts_with(second, first.tokens()));
}

TEST(SimChatTemplate, LeavesTheFinalMessageOpenWhenAsked) {
  const Tokens tokens =
      chat(R"({"messages":[{"role":"assistant","content":"So"}],"continue_final_message":true})");
  EXPECT_EQ(kModel.tokenizer.decode(tokens), "<|turn|>assistant<|says|>So");
}

TEST(SimPrompts, ReadsEveryFormOfCompletionPrompt) {
  auto prompts = [](std::string_view raw) {
    return plain_prompts(kModel.tokenizer, JsonValue(raw));
  };
  EXPECT_EQ(prompts(R"("ab")"), std::vector<Tokens>(1, encoded("ab")));
  EXPECT_EQ(prompts("[7,8]"), std::vector<Tokens>(1, Tokens{7, 8}));
  EXPECT_EQ(prompts(R"(["ab",[9]])"), (std::vector<Tokens>{encoded("ab"), {9}}));
  for (std::string_view bad : {"7", "null", "[-1]", "[4294967296]", "[1.5]", R"(["a",1])"}) {
    EXPECT_TRUE(prompts(bad).empty()) << bad;
  }
}

}  // namespace
}  // namespace warmroute::sim
