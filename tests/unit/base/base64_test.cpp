#include "lib/base/base64.h"

#include <gtest/gtest.h>

namespace warmroute {
namespace {

TEST(Base64, CarriesEveryLengthAndByte) {
  EXPECT_EQ(to_base64("fooba"), "Zm9vYmE=");
  std::string bytes;
  for (int next = 255; next >= -1; --next) {
    ASSERT_EQ(from_base64(to_base64(bytes)), bytes);
    bytes += static_cast<char>(next);
  }
}

TEST(Base64, SkipsWhiteSpaceAndRefusesTheRest) {
  EXPECT_EQ(from_base64("Zm9v\r\nYg==\n"), "foob");
  for (const char* text : {"Zm9", "Zm9*", "Z===", "Zm=v", "Zg==Zg==", "Zm9-"}) {
    EXPECT_EQ(from_base64(text), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace warmroute
