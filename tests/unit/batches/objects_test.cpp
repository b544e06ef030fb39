#include "extensions/batches/objects.h"

#include <gtest/gtest.h>

#include "extensions/batches/json_check.h"
#include "lib/json/json_view.h"

namespace warmroute::batches {
namespace {

TEST(Result, IsOneLineOfJsonWhateverTheReply) {
  const std::pair<std::string, bool> replies[] = {
      {"{\r\n \"a\": \"b\\n\"\n}\n", true},
      {"", false},
      {"<html>\n", false},
      {R"({"a":1},"custom_id":"other","b":{})", false},
      {R"({"a":[NaN]})", false},
      {"{\"a\":\"\xff\"}", false},
      {std::string("{}\0x", 4), false},
  };
  for (const auto& [body, succeeds] : replies) {
    const LineResult result = result_of_reply({.id = "batch_1"}, {7, "\"id\"\n"}, 200, body);
    EXPECT_EQ(result.succeeded, succeeds) << body;
    EXPECT_EQ(result.text.find_first_of("\r\n"), result.text.size() - 1) << body;
    EXPECT_FALSE(find_json_fault(result.text)) << result.text;
    EXPECT_EQ((*JsonView::parse(result.text))["custom_id"].string(), "\"id\"\n");
  }
}

TEST(Result, CountsTokensUnderEitherSetOfNames) {
  for (const std::string_view body :
       {R"({"usage":{"prompt_tokens":9,"completion_tokens":4,)"
        R"("prompt_tokens_details":{"cached_tokens":2},"completion_tokens_details":null}})",
        R"({"usage":{"input_tokens":9,"output_tokens":4,)"
        R"("input_tokens_details":{"cached_tokens":2}}})"}) {
    const Tokens tokens = result_of_reply({}, {}, 200, body).tokens;
    EXPECT_EQ(std::tuple(tokens.input, tokens.cached, tokens.output), std::tuple(9, 2, 4));
  }
}

}  // namespace
}  // namespace warmroute::batches
