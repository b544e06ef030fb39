#include "lib/base/text.h"

#include <gtest/gtest.h>

#include "lib/base/url.h"
#include "lib/base/uuid.h"

namespace warmroute {
namespace {

TEST(Text, JsonStringsAreAlwaysValid) {
  EXPECT_EQ(json_string("a\"\\\n\x01é"), R"("a\"\\\n\u0001é")");
  EXPECT_EQ(json_string("\xff\xed\xa0"), "\"\uFFFD\uFFFD\uFFFD\"");
}

TEST(Text, NumbersAreWholeTexts) {
  EXPECT_EQ(parse_integer("+12"), 12);
  EXPECT_EQ(parse_real("-0.5"), -0.5);
  for (const char* bad : {"", "1x", " 1", "+-1", "nan", "inf"}) {
    EXPECT_FALSE(parse_integer(bad) || parse_real(bad)) << bad;
  }
}

TEST(Url, AcceptsSingleLabelsIpv6AndPaths) {
  Url url = Url::parse("https://[fd00::7]:8000/base").value();
  EXPECT_EQ(url.host, "fd00::7");
  EXPECT_EQ(url.port, 8000);
  EXPECT_EQ(url.authority, "[fd00::7]:8000");
  EXPECT_EQ(url.target, "/base");
  EXPECT_EQ(Url::parse("http://engine_1")->port, 80);
  for (const char* bad : {"engine:80", "http://", "http://a:0", "http://u:p@a", "http://a b"}) {
    EXPECT_FALSE(Url::parse(bad)) << bad;
  }
}

TEST(Url, ReadsHostsThatAStrictParserMightRefuse) {
  for (std::string host :
       {"10.0.0.1.nip.io", "10.0.0.1", "1.2.3.456", "7", "a_b~.", "::", "::1",
        "1::", "::ffff:10.0.0.1", "1:2:3:4:5:6:7:8", "1:2:3:4:5:6:7::", "::2:3:4:5:6:7:8",
        "FD00:0:0::0ab", "1:2:3:4:5:6:10.0.0.1", "2001:db8::10:1"}) {
    const Result<Url> url = Url::parse("HTTP://" + join_host_port(host, 81));
    ASSERT_TRUE(url) << host << ": " << url.error();
    EXPECT_EQ(url->host, host);
    EXPECT_EQ(url->port, 81);
  }
  EXPECT_EQ(Url::parse("http://a:0000080")->port, 80);
  EXPECT_EQ(Url::parse("http://a:+81")->port, 81);
  EXPECT_EQ(Url::parse("http://a?q={b|c}%zz#part")->target, "/?q={b|c}%zz");
}

TEST(Url, NamesThePartThatIsWrong) {
  for (auto [text, part] : {std::pair{"ftp://a", "http:// or https://"},
                            {"http://:80", "host"},
                            {"http://a,b:80", "host"},
                            {"http://a|b", "host"},
                            {"http://%41", "host"},
                            {"http://a%", "host"},
                            {"http://[::1", "IPv6"},
                            {"http://[v1.a]", "IPv6"},
                            {"http://[1:2]", "IPv6"},
                            {"http://[::1]80", "port"},
                            {"http://a:", "port"},
                            {"http://a:8o", "port"},
                            {"http://a:65616", "port"}}) {
    const Result<Url> url = Url::parse(text);
    ASSERT_FALSE(url) << text;
    EXPECT_NE(url.error().find(part), std::string::npos) << text << ": " << url.error();
  }
}

TEST(Url, PercentEncodesAllButUnreservedCharacters) {
  EXPECT_EQ(percent_encode("aZ0-._~ /%41+é"), "aZ0-._~%20%2F%2541%2B%C3%A9");
  EXPECT_EQ(percent_encode(""), "");
}

TEST(Url, ReadsAndRemovesQueryParameters) {
  EXPECT_EQ(query_parameter("id=1&model=a%2Fb+c", "model"), "a/b c");
  EXPECT_EQ(query_parameter("idx=1", "id"), std::nullopt);
  EXPECT_EQ(query_without("level=1&id=x&tags=a%20b", "id"), "level=1&tags=a%20b");
}

TEST(Uuid, NamesGivePythonsUuid5) {
  EXPECT_EQ(uuid_of_name("vllm-0"), "1e834a65-7d39-5ae5-954b-81f3e40b7b9e");
  EXPECT_EQ(random_uuid()[14], '4');
  EXPECT_NE(random_uuid(), random_uuid());
}

}  // namespace
}  // namespace warmroute
