#include "lib/net/outbound_proxy.h"

#include <gtest/gtest.h>

namespace warmroute::http {
namespace {

TEST(OutboundProxy, TakesTheFormsThatPeopleWrite) {
  EXPECT_EQ(OutboundProxy::parse("proxy:3128")->address(), "proxy:3128");
  EXPECT_EQ(OutboundProxy::parse("HTTP://proxy/")->address(), "proxy:80");
  EXPECT_EQ(OutboundProxy::parse("http://[::1]:8")->address(), "[::1]:8");
  EXPECT_EQ(OutboundProxy::parse("http://proxy")->authorization(), "");
  EXPECT_EQ(OutboundProxy::parse("token@proxy:1")->authorization(), "Basic dG9rZW46");

  const auto proxy = OutboundProxy::parse("http://a%5Cb:p@s:s/%25@proxy:1");
  EXPECT_EQ(proxy->user, "a\\b");
  EXPECT_EQ(proxy->password, "p@s:s/%");
  EXPECT_EQ(proxy->address(), "proxy:1");

  for (const char* text : {"https://proxy", "socks5://proxy", "http://", "u:p@", "proxy:0"}) {
    EXPECT_FALSE(OutboundProxy::parse(text)) << text;
  }
}

TEST(ProxyExceptions, ANameCoversItsSubdomainsOnly) {
  const ProxyExceptions exceptions("a.com, .b.com *.c.com,D.com:443,,e.com.,0.1");
  for (const char* host : {"a.com", "x.A.com.", "b.com", "x.y.c.com", "d.com", "e.com"}) {
    EXPECT_TRUE(exceptions.covers(host)) << host;
  }
  for (const char* host : {"xa.com", "com", "a.com.org", "10.0.0.1"}) {
    EXPECT_FALSE(exceptions.covers(host)) << host;
  }
  EXPECT_EQ(exceptions.for_curl(), "a.com,b.com,c.com,D.com,e.com,0.1");
  EXPECT_FALSE(ProxyExceptions("").covers("a.com"));
}

TEST(ProxyExceptions, ARangeCoversItsAddresses) {
  const ProxyExceptions exceptions("172.16.0.0/12,10.0.0.1,[::1]:80,fd00::/8,8.0.0.0/33,9.0.0.0/x");
  for (const char* host : {"172.31.255.255", "10.0.0.1", "0:0::1", "fd12::3"}) {
    EXPECT_TRUE(exceptions.covers(host)) << host;
  }
  for (const char* host :
       {"172.32.0.0", "10.0.0.10", "fe00::", "8.0.0.0", "9.0.0.0", "253.0.0.0"}) {
    EXPECT_FALSE(exceptions.covers(host)) << host;
  }
}

}  // namespace
}  // namespace warmroute::http
