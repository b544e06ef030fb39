#include "extensions/pii/request_text.h"

#include <gtest/gtest.h>

#include "found.h"
#include "support/requests.h"

namespace warmroute::pii {
namespace {

std::string first_window(std::string_view members) {
  return std::string(RequestText(request_with(members)).next());
}

std::string found_in(std::string_view members) {
  RequestText text(request_with(members));
  Findings findings;
  for (std::string_view window = text.next(); !window.empty(); window = text.next()) {
    EXPECT_LE(window.size(), RequestText::kWindowBytes + 2);
    finder_of_all().find(window, findings);
  }
  return names_in(findings);
}

TEST(PiiRequestText, IsLinesOfKeysAndValues) {
  EXPECT_EQ(first_window(R"("a":[{"b" : "c\n\u00e9"},"d",7,true],"n":1,"":"e")"),
            "model: \na: b: c\né\nd\nn: \n: e\n");
}

TEST(PiiRequestText, UndoesEscapesWithinEscapes) {
  EXPECT_EQ(found_in(R"("a":"jo\u0040example\u002ecom")"), "email");
  EXPECT_EQ(found_in(R"("arguments":"{\"to\":\"jo\\u0040example.com\"}")"), "email");
  EXPECT_EQ(found_in(R"("arguments":"{\"note\":\"one\\n536-22-1847\"}")"), "ssn");
  EXPECT_EQ(found_in(R"("a":"code\\n@pytest.fixture")"), "");
}

TEST(PiiRequestText, FoldsLookalikesOfAscii) {
  EXPECT_EQ(found_in(R"("a":"４１５－５５５－２６７１")"), "phone");
  EXPECT_EQ(found_in(R"("a":"536\u201122\u20111847")"), "ssn");
  EXPECT_EQ(found_in(R"("a":"4111\u00a01111\u00a011\u200b11\u202f1111")"), "credit_card");
  EXPECT_EQ(found_in(R"("a":"https://example.com/?to=jo%40example.com")"), "email");
}

TEST(PiiRequestText, ReadsUrlsTerminalOutputAndMarkdown) {
  EXPECT_EQ(found_in(R"("a":"q=%22536-22-1847%22%0a415-555-2671%2Cn%3D4111111111111111")"),
            "phone ssn credit_card");
  EXPECT_EQ(found_in(R"("a":"5%415-555-2671 100% %4")"), "phone");
  EXPECT_EQ(found_in(R"("a":"\u001b[01;31m\u001b[K203.0\u001b[m.113.7 \u001b[1 \u001b")"),
            "ip_address");
  EXPECT_EQ(found_in(R"("a":"jo\\@example\\.com 415\\-555\\-2671 C:\\tax\\536-22-1847\\")"),
            "email phone ssn");
}

TEST(PiiRequestText, HasKeysDuplicatesAndNestedNumbers) {
  EXPECT_EQ(found_in(R"("metadata":{"jo@example.com":1})"), "email");
  EXPECT_EQ(found_in(R"("a":"jo@example.com","a":"")"), "email");
  EXPECT_EQ(found_in(R"("input":{"model":"jo@example.com"})"), "email");
  EXPECT_EQ(found_in(R"("input":{"ssn":536221847,"n":[4111111111111111]})"), "ssn credit_card");
  EXPECT_EQ(found_in(R"("seed":4111111111111111,"prompt":[4111,1111,1111,1111])"), "");
}

TEST(PiiRequestText, LeavesOutMediaButNotTextThatPosesAsIt) {
  const std::string encoded = std::string(200, 'A') + "\\/4111111111111111+==";
  EXPECT_EQ(
      first_window(R"("url":"data:image\/png;base64,)" + encoded + R"(","data":")" + encoded + '"'),
      "model: \nurl: \ndata: \n");
  EXPECT_EQ(found_in(R"("content":")" + encoded + '"'), "credit_card");
  EXPECT_EQ(found_in(R"("data":")" + encoded + R"( jo@example.com")"), "email credit_card");
  EXPECT_EQ(found_in(R"("a":"data:jo@example.com;base64,)" + std::string(200, 'A') + '"'), "email");
}

TEST(PiiRequestText, NothingIsLostOrMadeUpWhereWindowsMeet) {
  for (size_t seam : {RequestText::kWindowBytes - 4096, RequestText::kWindowBytes}) {
    for (size_t size = seam - 50; size < seam + 2; ++size) {
      const std::string start = R"("a":")" + std::string(size, '.');
      const std::string end = std::string(5000, '.') + '"';
      EXPECT_EQ(found_in(start + R"( 536\u002d22－18\\u00347 41111111111111110000 )" + end), "ssn")
          << size;
    }
  }
}

TEST(PiiRequestText, GetsThroughRunsOfAnything) {
  for (std::string_view unit : {"\\\\", "%", "\\u200b", "é", "a@", "1.", "\\ud83d\\ude00"}) {
    std::string run;
    while (run.size() < 140'000) run += unit;
    EXPECT_EQ(found_in(R"("a":")" + run + R"( jo@example.com")"), "email") << unit;
  }
}

}  // namespace
}  // namespace warmroute::pii
