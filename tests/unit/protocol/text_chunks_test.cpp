#include "protocol/text_chunks.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "support/requests.h"

namespace warmroute {
namespace {

using Chunks = std::vector<TextChunk>;

Chunks chunks_of(const std::string& members, std::string_view model = "m") {
  return text_chunks(request_with(members), model);
}

uint32_t shared_bytes(const Chunks& a, const Chunks& b) {
  const auto last = std::find_first_of(a.rbegin(), a.rend(), b.begin(), b.end());
  return last == a.rend() ? 0 : last->end;
}

std::string message(const std::string& text) {
  return R"({"role":"user","content":")" + text + "\"}";
}

Chunks chat(const std::string& messages) { return chunks_of(R"("messages":[)" + messages + "]"); }

TEST(TextChunks, EveryFormOfPromptCounts) {
  for (std::string form : {
           R"("prompt":"X")",
           R"("prompt":["a","X"])",
           R"("prompt":[ 1,2,X])",
           R"("prompt":[[1,2],[3,X]])",
           R"("input":"X")",
           R"("input":[{"role":"user","content":[{"type":"input_text","text":"X"}]}])",
           R"("input":[{"type":"function_call_output","output":"X"}])",
           R"("instructions":"X","input":"a")",
           R"("system":[{"type":"text","text":"X"}],"messages":[])",
           R"("messages":[{"content":[{"type":"image_url","image_url":{"url":"X"}}]}])",
           R"("messages":[{"content":null,"tool_calls":[{"function":{"arguments":"X"}}]}])",
           R"("query":"X","documents":["a"])",
           R"("query":"a","documents":["X"])",
           R"("text_1":"a","text_2":["X"])",
           R"("prompt":"a","cache_salt":"X")",
       }) {
    const size_t at = form.find('X');
    const Chunks seven = chunks_of(form.replace(at, 1, "7"));
    ASSERT_FALSE(seven.empty()) << form;
    EXPECT_EQ(seven, chunks_of(R"("temperature":1,)" + form));
    EXPECT_NE(seven.back(), chunks_of(form.replace(at, 1, "8")).back()) << form;
  }
}

TEST(TextChunks, NoPromptGivesNone) {
  for (const char* members :
       {R"("n":1)", R"("prompt":null)", R"("prompt":"")", R"("messages":[{}])"}) {
    EXPECT_TRUE(chunks_of(members).empty()) << members;
  }
}

TEST(TextChunks, ModelsAndSaltsShareNothing) {
  const std::string prompt = R"("prompt":")" + std::string(1000, 'a') + "\"";
  EXPECT_EQ(shared_bytes(chunks_of(prompt, "m"), chunks_of(prompt, "n")), 0);
  EXPECT_EQ(shared_bytes(chunks_of(prompt), chunks_of(prompt + R"(,"cache_salt":"s")")), 0);
}

TEST(TextChunks, OnlyTheTextOfAMessageCounts) {
  const Chunks plain = chat(message("hi"));
  EXPECT_EQ(chat(R"({ "content" : "hi" , "role" : "user" })"), plain);
  EXPECT_EQ(chat(R"({"content":[{"type":"text","text":"hi","cache_control":{"ttl":"5m"}}]})"),
            plain);
  EXPECT_EQ(chunks_of(R"("messages":["hi"],"system":[{"text":"x-anthropic-billing-header: 1"}])"),
            plain);
}

TEST(TextChunks, EachTurnHoldsAllOfThePreviousOne) {
  std::mt19937 random(6);
  for (size_t longest : {10, 300, 9000}) {
    std::string messages = message("hi");
    Chunks previous = chat(messages);
    for (int turn = 0; turn < 30; ++turn) {
      for (size_t n = 1 + random() % 8; n > 0; --n) {
        messages += "," + message(std::string(1 + random() % longest, 'a' + random() % 26));
      }
      const Chunks next = chat(messages);
      ASSERT_EQ(shared_bytes(previous, next), previous.back().end);
      ASSERT_TRUE(std::ranges::is_sorted(next, std::less_equal(), &TextChunk::end));
      ASSERT_LT(next.size(), 120);
      previous = next;
    }
  }
}

TEST(TextChunks, ACommonStartIsFoundToWithinAnEighth) {
  for (uint32_t common : {128, 200, 1000, 8192, 100000}) {
    const auto prompt = [&](char tail, size_t size) {
      return chunks_of(R"("prompt":")" + std::string(common, 'a') + std::string(size, tail) + "\"");
    };
    const uint32_t found = shared_bytes(prompt('b', 50000), prompt('c', 70000));
    EXPECT_LE(found, common);
    EXPECT_GT(found + found / 8 + kChunkBytes, common);
    EXPECT_EQ(shared_bytes(prompt('b', 100), prompt('c', 2000)), common - common % kChunkBytes);
  }
}

}  // namespace
}  // namespace warmroute
