#include "extensions/replicas/store_url.h"

#include <gtest/gtest.h>

namespace warmroute::replicas {
namespace {

TEST(StoreUrl, ReadsEveryPart) {
  const struct {
    const char *text, *shown, *user, *password;
  } cases[] = {
      {"redis://store", "redis://store:6379/0", "", ""},
      {"redis://store:80/", "redis://store:80/0", "", ""},
      {"REDISS://:pw@store/3\n", "rediss://store:6379/3", "", "pw"},
      {"valkey://pw@[::1]", "redis://[::1]:6379/0", "", "pw"},
      {"valkeys://me:a%20b:c@[::1]:7/15", "rediss://[::1]:7/15", "me", "a b:c"},
      {"redis://me:a/b@c?d#e+@store", "redis://store:6379/0", "me", "a/b@c?d#e+"},
  };
  for (const auto& [text, shown, user, password] : cases) {
    const Result<StoreUrl> url = StoreUrl::parse(text);
    ASSERT_TRUE(url) << text << ": " << url.error();
    EXPECT_EQ(url->shown(), shown);
    EXPECT_EQ(url->user, user);
    EXPECT_EQ(url->password, password);
  }
}

TEST(StoreUrl, NamesAMistakeWithoutRepeatingTheText) {
  for (auto [text, cause] : {std::pair{"http://:hunter2@store", "redis://"},
                             {"hunter2", "redis://"},
                             {"redis://:hunter2@", "host"},
                             {"redis://me:hunter2", "port"},
                             {"redis://store/hunter2", "database"},
                             {"redis://store/-1", "database"},
                             {"redis://store?password=hunter2", "options"}}) {
    const Result<StoreUrl> url = StoreUrl::parse(text);
    ASSERT_FALSE(url) << text;
    EXPECT_NE(url.error().find(cause), std::string::npos) << url.error();
    EXPECT_EQ(url.error().find("hunter2"), std::string::npos);
  }
}

}  // namespace
}  // namespace warmroute::replicas
