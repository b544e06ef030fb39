#include "extensions/semantic_cache/question.h"

#include <gtest/gtest.h>

#include <set>

#include "support/requests.h"

namespace warmroute::semantic {
namespace {

std::string user(std::string_view content) {
  return R"({"role":"user","content":)" + std::string(content) + "}";
}

Question question_of(const std::string& messages, const std::string& members = "") {
  const Request request = request_with(R"("messages":[)" + messages + "]" + members);
  return Question::read(*request.json(), {}, 20);
}

TEST(Question, EmbedsOnlyTheUsersLastWords) {
  const std::string system = R"({"role":"system","content":"Be brief"},)";
  const Question a = question_of(system + user(R"(" Hi ")"));
  const Question b = question_of(system + user(R"("Hello")"));
  EXPECT_EQ(a.text, "user: Hi");
  EXPECT_EQ(a.scope, b.scope);
  EXPECT_NE(a.id, b.id);
  EXPECT_NE(a.scope, question_of(user(R"("Hi")")).scope);
}

TEST(Question, ReadsTextPartsAndEscapesAsTheirText) {
  EXPECT_EQ(question_of(user(R"([{"type":"text","text":"a"},{"type":"text","text":"\u0062"}])")).id,
            question_of(user(R"("a\nb")")).id);
}

TEST(Question, IgnoresTheOrderOfFieldsAndHowTheReplyIsSent) {
  const std::string hi = user(R"("Hi")");
  EXPECT_EQ(question_of(hi, R"(,"n":3,"seed":1,"\u006e":2)").id,
            question_of(hi, R"(,"stream":true,"priority":1,"n":2,"seed":1)").id);
  EXPECT_NE(question_of(hi, R"(,"n":2,"n":3)").scope, question_of(hi, R"(,"n":3,"n":2)").scope);
}

TEST(Question, OfALongMessageEmbedsOnlyTheLastLine) {
  const Question a = question_of(user(R"("a document of some length\nWho?\n")"));
  EXPECT_EQ(a.text, "user: Who?");
  EXPECT_EQ(a.scope, question_of(user(R"("a document of some length\nWhom?")")).scope);
  EXPECT_NE(a.scope, question_of(user(R"("a document of some lengtH\nWho?")")).scope);
}

TEST(Question, MustBeIdenticalIfItsEndCannotBeEmbedded) {
  const std::string messages[] = {
      user(R"("one line that is far too long")"),
      user(R"("one line that is far too lonG")"),
      user(R"([{"type":"text","text":"a"},{"type":"image_url","image_url":{"url":"1"}}])"),
      user(R"([{"type":"text","text":"a"},{"type":"image_url","image_url":{"url":"2"}}])"),
      user(R"(" ")"),
      user("null"),
      R"({"role":"tool","content":"1"})",
      R"({"role":"system","content":"1"})",
      "7",
  };
  std::set<Digest> scopes;
  for (const std::string& message : messages) {
    EXPECT_EQ(question_of(message).text, "") << message;
    scopes.insert(question_of(message).scope);
  }
  EXPECT_EQ(scopes.size(), std::size(messages));
}

TEST(Question, KeepsSpeakersApart) {
  EXPECT_NE(question_of(R"({"role":"user","name":"a","content":"Hi"})").scope,
            question_of(R"({"role":"user","name":"b","content":"Hi"})").scope);
}

TEST(Hasher, KeepsTextsApart) {
  EXPECT_NE(Hasher().add("ab").add("c").finish(), Hasher().add("a").add("bc").finish());
}

}  // namespace
}  // namespace warmroute::semantic
