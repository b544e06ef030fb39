#include "lib/base/delay.h"

#include <gtest/gtest.h>

namespace warmroute {
namespace {

TEST(Delay, ReadsTheThreeFormsOfADate) {
  for (const char* text : {"Sun, 06 Nov 1994 08:49:37 GMT", "Sunday, 06-Nov-94 08:49:37 GMT",
                           "Sun Nov  6 08:49:37 1994"}) {
    EXPECT_EQ(parse_http_date(text), 784111777) << text;
  }
  EXPECT_FALSE(parse_http_date("Sun, 06 Nov 1994 08:49:37 GMT+1"));
}

TEST(Delay, IsSecondsOrTheTimeUntilADate) {
  constexpr Duration kLongest = std::chrono::seconds(60);
  EXPECT_EQ(parse_delay("2", kLongest), std::chrono::seconds(2));
  EXPECT_EQ(parse_delay("Fri, 31 Dec 2999 23:59:59 GMT", kLongest), kLongest);
  EXPECT_EQ(parse_delay("Sun, 06 Nov 1994 08:49:37 GMT", kLongest), Duration());
  for (const char* text : {"", "-1", "soon"}) EXPECT_FALSE(parse_delay(text, kLongest)) << text;
}

}  // namespace
}  // namespace warmroute
