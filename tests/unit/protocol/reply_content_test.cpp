#include "protocol/reply_content.h"

#include <gtest/gtest.h>

#include "protocol/reply_scanner.h"

namespace warmroute {
namespace {

using Failure = ReplyContent::Failure;

TEST(ReplyContent, TellsOutputFromOpeningsAndFailures) {
  const std::tuple<std::string_view, ReplyContent> cases[] = {
      {"[DONE]", {}},
      {R"({"choices":[{"delta":{"role":"assistant","content":""},"finish_reason":null}]})", {}},
      {R"({"choices":[],"usage":{"completion_tokens":0}})", {}},
      {R"({"type":"response.created","response":{"error":null}})", {}},
      {"not JSON", {true}},
      {R"({"choices":[{"delta":{"reasoning":"So"}}]})", {true}},
      {R"({"choices":[{"text":"","finish_reason":"stop"}]})", {true}},
      {R"({"choices":[{"text":"\"finish_reason\":\"abort\", {\"error\":1}"}]})", {true}},
      {R"({"object":"response","status":"queued","error":null})", {true}},
      {R"({"type":"message","content":[{"text":"Hi"}],"stop_reason":"end_turn","usage":{"output_tokens":0}})",
       {true}},
      {R"({"choices":[{"text":"","finish_reason":"abort"}]})", {false, Failure::abort}},
      {R"({"choices":[{"message":{"content":"Ha"},"finish_reason": "abort"}]})",
       {true, Failure::abort}},
      {R"({"type":"message","content":[{"text":"Ha"}],"usage":{"output_tokens":1}})",
       {true, Failure::abort}},
      {R"({"object":"response","status":"cancelled","usage":{"output_tokens":4}})",
       {true, Failure::abort}},
      {R"({"object":"response","status":"completed","output":[],"usage":{"output_tokens":0}})",
       {false, Failure::no_tokens}},
      {R"({"error":{"message":"Full","code":503}})", {false, Failure::error, 503}},
      {R"({"object":"error","code":400})", {false, Failure::error, 400}},
      {R"({"type":"error","error":{"type":"internal_error"}})", {false, Failure::error, 500}},
      {R"({"type":"response.failed","response":{"status":"failed","error":{"code":"server_error"}}})",
       {false, Failure::error, 500}},
  };
  for (const auto& [json, expected] : cases) {
    EXPECT_EQ(read_reply_content(json), expected) << json;
    EXPECT_TRUE(expected.failure == Failure::none || may_report_failure(json)) << json;
  }
}

TEST(ReplyContent, AStreamKeepsItsFirstFailureHoweverItIsCut) {
  const std::string text = "data: {\"choices\":[{\"text\":\"Hi\"}]}\r\n\r\n";
  const std::string error = ": ping\n\nevent: error\ndata: {\"error\":{\"code\":503}}\n\n";
  const std::string uncounted =
      "data: {\"type\":\"message_delta\",\"usage\":{\"output_tokens\":0}}\n\n";
  const std::pair<std::string, ReplyContent> cases[] = {
      {error + text, {false, Failure::error, 503}},
      {text + error + "data: [DONE]\n\n", {true, Failure::error, 503}},
      {uncounted, {false, Failure::no_tokens}},
      {text + uncounted, {true}}};
  for (const auto& [stream, expected] : cases) {
    for (size_t step = 1; step <= stream.size(); ++step) {
      ReplyScanner scanner(true);
      for (size_t at = 0; at < stream.size(); at += step) scanner.feed(stream.substr(at, step));
      ASSERT_EQ(scanner.content(), expected) << stream << step;
    }
  }
}

}  // namespace
}  // namespace warmroute
