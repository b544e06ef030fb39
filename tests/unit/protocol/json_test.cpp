#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "lib/json/json_skip.h"
#include "lib/json/json_view.h"

namespace warmroute {
namespace {

std::optional<JsonFault> fault_of(std::string_view text) {
  const auto view = JsonView::parse(text);
  return view ? std::nullopt : std::optional(view.error());
}

TEST(JsonView, AcceptsWhatPythonAccepts) {
  for (std::string_view text :
       {"{}", " {\t}\r\n", "\xef\xbb\xbf{}", R"({"a":NaN,"b":Infinity,"c":-Infinity})",
        R"({"a":"\ud800"})", "{\"a\":\"\xed\xa0\x80\"}", R"({"a":-0.0e+0,"b":1E999})",
        R"({"a":123456789012345678901234567890})", R"({"":[{"]":"}\\"}],"b":"\""})"}) {
    EXPECT_EQ(fault_of(text), std::nullopt) << text;
  }
}

TEST(JsonView, RefusesABrokenTopLevel) {
  for (std::string_view text : {"",
                                " ",
                                "{",
                                "}",
                                R"({"model":"a",,,})",
                                R"({"a":1,})",
                                R"({,"a":1})",
                                R"({"a"})",
                                R"({"a":})",
                                R"({"a":1 "b":2})",
                                R"({a:1})",
                                R"({1:1})",
                                R"({"a":1}x)",
                                R"({"a":1}{})",
                                R"({"a":01})",
                                R"({"a":1.})",
                                R"({"a":.5})",
                                R"({"a":+1})",
                                R"({"a":-})",
                                R"({"a":1e})",
                                R"({"a":nan})",
                                R"({"a":-NaN})",
                                R"({"a":True})",
                                R"({"a":"b})",
                                R"({"a":"b\"})",
                                R"({"a":[[]})",
                                "{\"a\":\"\xff\"}",
                                "{\"a\":\"\xc0\x80\"}",
                                "{\"a\":\"\xed\xa0\"}",
                                "[",
                                "x"}) {
    EXPECT_EQ(fault_of(text), JsonFault::invalid) << text;
  }
}

TEST(JsonView, TellsOtherValuesFromBrokenText) {
  for (std::string_view text : {"[]", R"("x")", " 1 ", "null", "NaN"}) {
    EXPECT_EQ(fault_of(text), JsonFault::not_an_object) << text;
  }
}

TEST(JsonView, TheLastDuplicateWinsHoweverItIsSpelled) {
  const auto view = JsonView::parse(R"({"model":"a","x":{"model":"b"},"mod\u0065l":"c"})").value();
  EXPECT_EQ(view["model"].string(), "c");
  EXPECT_EQ(view.root()["model"].string(), "c");
  EXPECT_EQ(view.members().size(), 3);
  EXPECT_FALSE(view["mod"]);
  EXPECT_FALSE(view["models"]);
}

TEST(JsonView, DepthCostsNoStack) {
  const std::string nested = std::string(1 << 20, '[') + std::string(1 << 20, ']');
  const std::string text = R"({"a":)" + nested + R"(,"b":2})";
  EXPECT_EQ(JsonView::parse(text).value()["b"].integer(), 2);
}

TEST(JsonView, KnowsItsExactDepth) {
  EXPECT_TRUE(JsonView::parse("{}").value().is_deeper_than(0));
  for (size_t nested = 0; nested < 200; ++nested) {
    const std::string innermost = R"("[[{\"[[")";
    const std::string deep = std::string(nested, '[') + innermost + std::string(nested, ']');
    const std::string text = R"({"a":[[],{},[],{}],"b":[)" + deep + "," + deep + R"(],"c":1})";
    const JsonView view = JsonView::parse(text).value();
    const size_t depth = std::max<size_t>(3, nested + 2);
    EXPECT_TRUE(view.is_deeper_than(depth - 1)) << nested;
    EXPECT_FALSE(view.is_deeper_than(depth)) << nested;
  }
}

TEST(JsonView, BoundsItsMembers) {
  std::string text = R"({"a":0)";
  for (size_t i = 1; i < JsonView::kMaxMembers; ++i) text += R"(,"a":0)";
  EXPECT_EQ(fault_of(text + "}"), std::nullopt);
  EXPECT_EQ(fault_of(text + R"(,"a":0})"), JsonFault::too_many_members);
}

TEST(JsonValue, ReadsScalars) {
  EXPECT_EQ(JsonValue("-12").integer(), -12);
  EXPECT_EQ(JsonValue("1.0").integer(), std::nullopt);
  EXPECT_EQ(JsonValue("2.5e1").number(), 25);
  EXPECT_TRUE(std::isnan(JsonValue("NaN").number().value()));
  EXPECT_EQ(JsonValue("-Infinity").number(), -INFINITY);
  EXPECT_EQ(JsonValue("false").boolean(), false);
  EXPECT_EQ(JsonValue("null").number(), std::nullopt);
  EXPECT_EQ(JsonValue("1").string(), std::nullopt);
  EXPECT_EQ(JsonValue()["a"]["b"].type(), JsonType::missing);
}

TEST(JsonValue, Unescapes) {
  const JsonValue value(R"("a\n\t\r\b\f\/\\\"\u00e9\u20AC\ud83d\ude00|\ud83d|\ude00\ud83d\u0041")");
  const std::string text = "a\n\t\r\b\f/\\\"é€😀|\ufffd|\ufffd\ufffdA";
  EXPECT_EQ(value.string(), text);
  EXPECT_TRUE(value.equals(text));
  EXPECT_FALSE(value.equals(text + "x"));
  EXPECT_FALSE(value.equals(text.substr(0, 10)));
}

TEST(JsonValue, WalksNestedValues) {
  std::vector<std::string_view> seen;
  for (JsonValue each : JsonValue(R"([ 1 , "a,]" , [2,[3]],{"k" : null} ])").elements()) {
    seen.push_back(each.raw());
  }
  EXPECT_EQ(seen, (std::vector<std::string_view>{"1", R"("a,]")", "[2,[3]]", R"({"k" : null})"}));
  EXPECT_TRUE(JsonValue("[ ]").elements().empty());
  EXPECT_TRUE(JsonValue("{ }").members().empty());
  EXPECT_TRUE(JsonValue("[1]").members().empty());
  EXPECT_EQ(JsonValue(R"({ "a" : { "b" : 7 } })")["a"]["b"].integer(), 7);
}

std::string random_text(std::mt19937& random, std::string_view alphabet, size_t size) {
  std::string text;
  while (text.size() < size) {
    text.append(random() % 8 == 0 ? random() % 70 : 1, alphabet[random() % alphabet.size()]);
  }
  return text;
}

TEST(JsonValue, WalkingMalformedValuesStaysInsideThem) {
  std::mt19937 random(1);
  for (int round = 0; round < 3000; ++round) {
    const std::string text = "[{"[round % 2] + random_text(random, "[]{}\"\",,::\\u1 ", 20);
    const auto check = [&](JsonValue value) {
      EXPECT_GT(value.raw().data(), text.data());
      EXPECT_LE(value.raw().data() + value.raw().size(), text.data() + text.size());
      EXPECT_EQ(value.equals(value.string().value_or("")), value.is_string());
    };
    for (JsonValue each : JsonValue(text).elements()) check(each);
    for (const JsonMember& each : JsonValue(text).members()) check(each.value);
  }
}

// Where the value ends, found a byte at a time; or 0.
size_t plain_skip(char opener, std::string_view text) {
  bool in_string = opener == '"';
  bool escaped = false;
  int depth = in_string ? 0 : 1;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"' && !escaped) in_string = !in_string;
    escaped = text[i] == '\\' && !escaped;
    if (!in_string && (text[i] == '[' || text[i] == '{')) ++depth;
    if (!in_string && (text[i] == ']' || text[i] == '}')) --depth;
    if (!in_string && depth == 0) return i + 1;
  }
  return 0;
}

TEST(JsonSkip, CountsBackslashesAfterLongPlainText) {
  for (JsonSkipKernel kernel : json_skip_kernels()) {
    for (size_t plain = 0; plain < 1200; plain += 7) {
      for (size_t run : {1, 2, 300, 301}) {
        const std::string text = std::string(plain, 'a') + std::string(run, '\\') + "\"a\"";
        for (size_t cut : {size_t{0}, plain + run}) {
          JsonSkip skip = JsonSkip::after('"');
          ASSERT_EQ(kernel(skip, text.data(), text.data() + cut), nullptr);
          const char* end = kernel(skip, text.data() + cut, text.data() + text.size());
          ASSERT_EQ(end - text.data(), plain_skip('"', text)) << plain << " " << run;
        }
      }
    }
  }
}

TEST(JsonSkip, EveryKernelAgreesWithAPlainLoopUnderAnySplit) {
  std::mt19937 random(2);
  for (int round = 0; round < 6000; ++round) {
    const char opener = round % 3 == 0 ? '"' : '[';
    const std::string text =
        random_text(random, opener == '"' ? "\\\\\\aaaa{\xdb\"" : "\\\\a\xfb\"\"[{]}", 400);
    for (JsonSkipKernel kernel : json_skip_kernels()) {
      JsonSkip skip = JsonSkip::after(opener);
      const char* end = nullptr;
      for (size_t at = 0, next; at < text.size() && end == nullptr; at = next) {
        next = std::min<size_t>(text.size(), at + random() % 200);
        end = kernel(skip, text.data() + at, text.data() + next);
      }
      ASSERT_EQ(end ? end - text.data() : 0, plain_skip(opener, text)) << text;
    }
  }
}

}  // namespace
}  // namespace warmroute
