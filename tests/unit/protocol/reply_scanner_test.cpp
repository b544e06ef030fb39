#include "protocol/reply_scanner.h"

#include <gtest/gtest.h>

#include <random>

namespace warmroute {
namespace {

struct Scan {
  Usage usage;
  uint32_t events = 0;
  std::string response_id;

  bool operator==(const Scan&) const = default;
};

template <class PieceSize>
Scan scan(bool stream, std::string_view reply, PieceSize piece_size) {
  ReplyScanner scanner(stream);
  uint32_t events = 0;
  while (!reply.empty()) {
    const std::string piece(reply.substr(0, piece_size()));
    events += scanner.feed(piece);
    reply.remove_prefix(piece.size());
  }
  return {scanner.usage(), events, std::string(scanner.response_id())};
}

void expect_under_any_split(bool stream, std::string_view reply, const Scan& expected) {
  EXPECT_EQ(scan(stream, reply, [&] { return reply.size(); }), expected);
  EXPECT_EQ(scan(stream, reply, [] { return 1; }), expected);
  std::mt19937 random(4);
  for (size_t most = 2; most < 300; ++most) {
    ASSERT_EQ(scan(stream, reply, [&] { return random() % most; }), expected) << most;
  }
}

TEST(ReplyScanner, ReadsCoheresBilledUnits) {
  const std::string usage =
      R"("usage":{"billed_units":{"input_tokens":7.0,"output_tokens":2.0},)"
      R"("tokens":{"input_tokens":7.0,"output_tokens":2.0},"cached_tokens":4.0})";
  expect_under_any_split(false, R"({"message":{"role":"assistant"},)" + usage + "}", {{7, 2, 4}});
  expect_under_any_split(true, R"(data: {"type":"message-end","delta":{)" + usage + "}}\n\n",
                         {{7, 2, 4}, 1});
  expect_under_any_split(false, R"({"meta":{"billed_units":{"input_tokens":3,"image_tokens":5}}})",
                         {{8}});
}

TEST(ReplyScanner, ReadsAChat) {
  expect_under_any_split(
      false,
      R"({"id":"chatcmpl-resp_1","choices":[{"message":{"content":"\"usage\":{\"prompt_tokens\":1}\\"}}],
          "usage" : {"prompt_tokens": 11, "completion_tokens_details":{"cached_tokens":9},
          "completion_tokens":22,"prompt_tokens_details":{"cached_tokens":0}},"x":null})",
      {{11, 22, 0}});
}

TEST(ReplyScanner, ReadsEmbeddings) {
  expect_under_any_split(false,
                         R"({"data":[{"embedding":[0.1,-2e-3]}],"usage":{"prompt_tokens":3}})",
                         {{.prompt_tokens = 3}});
}

TEST(ReplyScanner, ReadsAChatStream) {
  expect_under_any_split(true,
                         R"(: ping

data: {"choices":[{"delta":{"content":"\"usage\":{\"completion_tokens\":5} resp_"}}],"usage":null}

data: {"choices":[{"delta":{"content":"a"}}],"usage":{"prompt_tokens":7,"completion_tokens":1}}

data:{"choices":[],"usage":{"prompt_tokens":7,"completion_tokens":2,"prompt_tokens_details":null}}

data: {"choices":[{"usage":{"prompt_tokens":99}}],"usage": null}

data: [DONE]

)",
                         {{7, 2}, 5});
}

TEST(ReplyScanner, ReadsResponses) {
  const std::string response =
      R"({"metadata":{"id":"resp_fake"},"id":"resp_1","previous_response_id":"resp_0",)"
      R"("usage":{"input_tokens":30,"input_tokens_details":{"cached_tokens":16},"output_tokens":4},)"
      R"("tools":[{"usage":{"input_tokens":1}}]})";
  expect_under_any_split(false, response, {{30, 4, 16}, 0, "resp_1"});
  expect_under_any_split(
      true, "event: response.completed\r\ndata: {\"response\":" + response + "}\r\n\r\n",
      {{30, 4, 16}, 1, "resp_1"});
}

TEST(ReplyScanner, GivesTheResponseIdBeforeItsEventEnds) {
  ReplyScanner scanner(true);
  scanner.feed(R"(data: {"response":{"id":"resp_a)");
  EXPECT_EQ(scanner.response_id(), "");
  scanner.feed("b\"");
  EXPECT_EQ(scanner.response_id(), "resp_ab");
}

TEST(ReplyScanner, AddsCachedTokensToThePromptOfMessages) {
  expect_under_any_split(
      false,
      R"({"usage":{"input_tokens":5,"cache_read_input_tokens":32,"output_tokens":3},)"
      R"("content":[{"type":"tool_use","input":{"usage":{"input_tokens":1}}}]})",
      {{37, 3, 32}});
  expect_under_any_split(true,
                         R"(event: message_start
data: {"message":{"id":"msg_1","usage":{"cache_read_input_tokens":32,"cache_creation_input_tokens":2,"input_tokens":5,"output_tokens":0}}}

event: message_delta
data: {"delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":9}}

)",
                         {{39, 9, 32}, 2});
}

TEST(ReplyScanner, IgnoresWhatIsNotACount) {
  expect_under_any_split(
      false, R"({"usage":{"prompt_tokens":-1,"completion_tokens":1.5,"input_tokens":99999999999}})",
      {});
  expect_under_any_split(false, R"(1 --> 2 {"usage":{"prompt_tokens":1}})", {});
  expect_under_any_split(false, R"({"id":"resp_)" + std::string(500, 'x') + "\"}", {});
}

TEST(ReplyScanner, KnowsWhenItIsBetweenEvents) {
  const std::string stream = "event: a\ndata: 1\ndata: 2\n\n";
  for (size_t size = 0; size <= stream.size(); ++size) {
    ReplyScanner scanner(true);
    EXPECT_EQ(scanner.feed(stream.substr(0, size)), size == stream.size() ? 1 : 0);
    EXPECT_EQ(scanner.between_events(), size == 0 || size == stream.size()) << size;
  }
}

TEST(ReplyScanner, AnySplitOfAnyStreamScansTheSame) {
  const std::string_view words[] = {"data: {",
                                    "\n",
                                    "\n\n",
                                    "\r",
                                    R"("usage":)",
                                    R"("usage":{)",
                                    R"("message":{)",
                                    R"("id":)",
                                    "{",
                                    "}",
                                    "[",
                                    "]",
                                    ",",
                                    R"("input_tokens":12,)",
                                    "\"resp_7\"",
                                    "null",
                                    "\\",
                                    "\"",
                                    " ",
                                    "3",
                                    R"("output_tokens":)"};
  std::mt19937 random(5);
  for (int round = 0; round < 5000; ++round) {
    std::string stream;
    for (int n = 0; n < 40; ++n) {
      stream += n % 10 == 0 ? "\ndata: {" : words[random() % std::size(words)];
    }
    ASSERT_EQ(scan(true, stream, [&] { return stream.size(); }),
              scan(true, stream, [&] { return random() % 9; }))
        << stream;
  }
}

TEST(ReplyScanner, AStreamCouldEndAfterALineOrAfterDone) {
  auto could_end = [](std::string_view stream) {
    ReplyScanner scanner(true);
    for (char c : stream) scanner.feed({&c, 1});
    return scanner.could_end_here();
  };
  for (const char* whole : {"data: {}\n", "data: [DONE]", "data: {}\n\ndata:[DONE]\r"}) {
    EXPECT_TRUE(could_end(whole)) << whole;
  }
  for (const char* cut : {"data: {\"a\":[1]", "data: [DONE", "data: [DONE]x", "data: [DONE]\nda"}) {
    EXPECT_FALSE(could_end(cut)) << cut;
  }
}

}  // namespace
}  // namespace warmroute
