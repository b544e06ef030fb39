#include "extensions/semantic_cache/answer.h"

#include <gtest/gtest.h>

#include "extensions/semantic_cache/stream_assembler.h"

namespace warmroute::semantic {
namespace {

std::string event_with(std::string_view delta, std::string_view finish = "null") {
  return R"(data: {"choices":[{"index":0,"delta":)" + std::string(delta) + R"(,"finish_reason":)" +
         std::string(finish) + "}]}\n\n";
}

std::string ending() { return event_with("{}", R"("stop")") + "data: [DONE]\n\n"; }

std::optional<std::string> assembled(std::string_view stream, size_t piece_bytes = 4096) {
  StreamAssembler assembler;
  for (size_t at = 0; at < stream.size(); at += piece_bytes)
    assembler.feed(stream.substr(at, piece_bytes));
  const auto completion = assembler.completion();
  return completion ? answer_in(*completion) : std::nullopt;
}

TEST(Answer, KeepsChoicesAndUsageOnOneLine) {
  EXPECT_EQ(answer_in(R"({"id": "x", "usage": {"a": 1}, "choices": [{"stop_reason": 1, "message": {
                         "content": "a b"}, "finish_reason": "length"}]})"),
            R"({"choices":[{"index":0,"message":{"content":"a b"},"finish_reason":"length"}],)"
            R"("usage":{"a":1}})");
}

TEST(Answer, IsNotTakenFromAFailure) {
  for (const char* reply : {
           "",
           "[]",
           R"({"choices":[]})",
           R"({"error":{},"choices":[{"message":{"content":"a"}}]})",
           R"({"choices":[{"message":{"content":""}}]})",
           R"({"choices":[{"message":{"content":"a"},"finish_reason":"abort"}]})",
           R"({"choices":[{"message":{"content":"a"}},{"finish_reason":"content_filter"}]})",
           R"({"choices":[{"message":{"content":"a",,}}]})",
           R"({"choices":[{"message":{"content":"a"}}])",
       }) {
    EXPECT_EQ(answer_in(reply), std::nullopt) << reply;
  }
}

TEST(Answer, SurvivesBeingStreamedAndAssembledHoweverItIsCut) {
  const std::string answer =
      R"({"choices":[{"index":0,"message":{"role":"assistant","content":"a\n\"é","reasoning":"r"},)"
      R"("finish_reason":"length"},{"index":1,"message":{"role":"assistant","content":null,)"
      R"("tool_calls":[{"id":"c","type":"function","function":{"arguments":"{}","name":"f"}},)"
      R"({"id":"d","type":"function","function":{"arguments":"1","name":"g"}}]},)"
      R"("finish_reason":"tool_calls"}],"usage":{"total_tokens":3}})";
  for (size_t piece_bytes : {1, 7, 4096})
    EXPECT_EQ(assembled(as_stream(answer, "m", 1, true), piece_bytes), answer);
}

TEST(StreamAssembler, JoinsTextsAndArguments) {
  const auto answer = assembled(
      ": comment\n\n" + event_with(R"({"role":"assistant","content":"\ud83d","refusal":null})") +
      event_with(
          R"({"content":"\ude00","tool_calls":[{"index":0,"id":"c","function":{"name":"f"}}]})") +
      event_with(R"({"tool_calls":[{"index":0,"id":null,"function":{"arguments":"[1"}}]})") +
      event_with(R"({"tool_calls":[{"index":0,"function":{"arguments":"]"}}]})") + ending());
  ASSERT_TRUE(answer);
  const JsonValue message = (*JsonValue(*answer)["choices"].elements().begin())["message"];
  EXPECT_EQ(message["content"].string(), "😀");
  EXPECT_EQ(message["tool_calls"].raw(),
            R"([{"id":"c","type":"function","function":{"arguments":"[1]","name":"f"}}])");
}

TEST(StreamAssembler, GivesUpOnAnythingLessThanAWholeAnswer) {
  const std::string text = event_with(R"({"content":"a"})");
  ASSERT_TRUE(assembled(text + ending()));
  for (const std::string& stream : {
           text + event_with("{}", R"("stop")"),
           text + "data: [DONE]\n\n",
           text + "data: {\"error\":{}}\n\n" + ending(),
           text + "data: garbage\n\n" + ending(),
           text + event_with(R"({"audio":{"data":"x"}})") + ending(),
           text + event_with(R"({"tool_calls":[{"index":0,"custom":{}}]})") + ending(),
           text + ending() + text,
           event_with(R"({"content":")" + std::string(kMaxAnswerBytes, 'a') + "\"}") + ending(),
       }) {
    EXPECT_EQ(assembled(stream), std::nullopt) << stream.substr(0, 300);
  }
}

}  // namespace
}  // namespace warmroute::semantic
