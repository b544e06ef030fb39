#include <gtest/gtest.h>

#include "extensions/callbacks/message.h"

namespace warmroute {
namespace {

http::Response response_of(const std::string& members) {
  return read_answer(R"({"response":{"status":403,)" + members + "}}").value().response.value();
}

TEST(CallbackAnswer, PassesUnlessItHoldsAResponse) {
  for (const char* body : {"", " \n", "{}", R"({"response":null,"other":1})"}) {
    const CallbackAnswer verdict = read_answer(body).value();
    EXPECT_FALSE(verdict.response) << body;
    EXPECT_TRUE(verdict.wants_post_request) << body;
  }
  EXPECT_FALSE(read_answer(R"({"post_request":false})").value().wants_post_request);
}

TEST(CallbackAnswer, ABodyIsTextJsonOrBytes) {
  const http::Response text = response_of(R"("body":"n\u00f6")");
  EXPECT_EQ(text.status, 403);
  EXPECT_EQ(text.body, "nö");
  EXPECT_EQ(text.content_type, "text/plain; charset=utf-8");
  const http::Response json = response_of(R"("body":{"a": [1]})");
  EXPECT_EQ(json.body, R"({"a": [1]})");
  EXPECT_EQ(json.content_type, "application/json");
  EXPECT_EQ(response_of(R"("body_base64":"/wE=")").body, "\xff\x01");
}

TEST(CallbackAnswer, HeadersCanRepeatAndCannotChangeTheFraming) {
  EXPECT_EQ(response_of(R"("headers":[["a","1"],["a","2\r\nb: 3"]])").headers.text(),
            "a: 1\r\na: 2  b: 3\r\n");
  const http::Response response =
      response_of(R"("body":"x","headers":{"Content-Length":"9","Date":"x","content-type":"a/b"})");
  EXPECT_EQ(response.headers.text(), "content-type: a/b\r\n");
  EXPECT_EQ(response.content_type, "");
}

// A refusal that is written wrongly must not let the request through.
TEST(CallbackAnswer, WhatIsNotUnderstoodIsAFailure) {
  for (const char* body : {"OK", "[]", "false", "{", R"({"response":403})", R"({"response":{}})",
                           R"({"response":{"status":"403"}})", R"({"response":{"status":101}})",
                           R"({"response":{"status":403,"body_base64":"*"}})",
                           R"({"response":{"status":403,"headers":{"a b":"c"}}})",
                           R"({"response":{"status":403,"headers":[["a"]]}})"}) {
    EXPECT_FALSE(read_answer(body)) << body;
  }
}

}  // namespace
}  // namespace warmroute
