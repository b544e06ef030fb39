#include <gtest/gtest.h>

#include "extensions/tracing/sentry/dsn.h"
#include "extensions/tracing/sentry/rate_limits.h"
#include "extensions/tracing/sentry/repeats.h"
#include "extensions/tracing/sentry/trace_header.h"

namespace warmroute::sentry {
namespace {

using namespace std::chrono_literals;

std::string envelope_url(std::string_view text) {
  const Result<Dsn> dsn = Dsn::parse(text);
  return dsn ? dsn->envelope_url : dsn.error();
}

TEST(Dsn, GivesTheAddressOfEnvelopes) {
  EXPECT_EQ(envelope_url("https://k@h/42"), "https://h/api/42/envelope/");
  EXPECT_EQ(envelope_url(" http://k:s@[::1]:9/a/b/42/\n"), "http://[::1]:9/a/b/api/42/envelope/");
  EXPECT_TRUE(Dsn::parse("https://k:s@h/1")->authorization.ends_with("key=k, sentry_secret=s"));
}

TEST(Dsn, SaysWhatIsWrong) {
  EXPECT_EQ(envelope_url("k@h/1"), "it does not start with http:// or https://");
  EXPECT_EQ(envelope_url("udp://k@h/1"), "it does not start with http:// or https://");
  EXPECT_EQ(envelope_url("https://h/1"), "it has no key before an @");
  EXPECT_EQ(envelope_url("https://k,x@h/1"), "its key has a character that no key has");
  EXPECT_EQ(envelope_url("https://k@h/"), "it does not end in a project's id");
}

// The seconds for which errors and transactions are held back after this reply.
std::pair<int, int> pauses_after(int status, std::vector<http::Header> headers) {
  http::ResponseHead reply;
  reply.status = status;
  reply.headers = std::move(headers);
  const TimePoint now = Clock::now();
  RateLimits limits;
  limits.learn_from(reply, now);
  auto pause = [&](Category category) {
    int seconds = 0;
    while (limits.is_limited(category, now + seconds * 1s)) ++seconds;
    return seconds;
  };
  return {pause(Category::error), pause(Category::transaction)};
}

TEST(RateLimits, FollowSentrysFields) {
  constexpr std::string_view kLimits = "X-Sentry-Rate-Limits";
  EXPECT_EQ(pauses_after(200, {}), std::pair(0, 0));
  EXPECT_EQ(pauses_after(200, {{kLimits, "5:transaction:key"}}), std::pair(0, 5));
  EXPECT_EQ(pauses_after(429, {{kLimits, "9:default;error:org, 2.5::key"}}), std::pair(9, 3));
  EXPECT_EQ(pauses_after(429, {{kLimits, "9:session:key"}, {"Retry-After", "9"}}), std::pair(0, 0));
  EXPECT_EQ(pauses_after(429, {{"Retry-After", "7"}}), std::pair(7, 7));
  EXPECT_EQ(pauses_after(429, {}), std::pair(60, 60));
  EXPECT_EQ(pauses_after(429, {{kLimits, "1e30:error,soon:transaction"}}), std::pair(86'400, 60));
}

TEST(Repeats, AreCountedForEachKindAndMinute) {
  Repeats repeats;
  const TimePoint now = Clock::now();
  for (int i = 0; i < Repeats::kMostEachMinute; ++i) EXPECT_TRUE(repeats.admit("a", now));
  EXPECT_FALSE(repeats.admit("a", now + 59s));
  for (size_t i = 1; i < Repeats::kMostKinds; ++i) {
    EXPECT_TRUE(repeats.admit(std::to_string(i), now + 59s));
  }
  EXPECT_FALSE(repeats.admit("one kind too many", now + 59s));
  EXPECT_TRUE(repeats.admit("a", now + 60s));
}

TEST(TraceHeader, MayLeaveTheDecisionOpen) {
  const std::string ids = "0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331";
  for (const char* decision : {"", "-0", "-1"}) {
    EXPECT_EQ(TraceHeader::parse(ids + decision).value_or(TraceHeader()).text(), ids + decision);
  }
  EXPECT_FALSE(TraceHeader::parse(ids + "-2"));
  EXPECT_FALSE(TraceHeader::parse(ids.substr(1)));
}

}  // namespace
}  // namespace warmroute::sentry
