#include "extensions/tracing/sentry/rate_limits.h"

#include <algorithm>

#include "lib/base/delay.h"
#include "lib/base/text.h"

namespace warmroute::sentry {

void RateLimits::learn_from(const http::ResponseHead& reply, TimePoint now) {
  constexpr Duration kDefaultPause = std::chrono::seconds(60);
  constexpr Duration kDay = std::chrono::hours(24);
  // Each is SECONDS:CATEGORY;CATEGORY:SCOPE and so on, where no category means all.
  const auto limits = split(reply.find("x-sentry-rate-limits").value_or(""), ',');
  for (std::string_view limit : limits) {
    const std::vector<std::string_view> parts = split(limit, ':');
    if (parts.size() < 2) continue;
    const TimePoint until = now + parse_delay(parts[0], kDay).value_or(kDefaultPause);
    const std::vector<std::string_view> names = split(parts[1], ';');
    for (Category category : kCategories) {
      if (names.empty() || std::ranges::count(names, name_of(category)) > 0)
        extend(category, until);
    }
  }
  if (!limits.empty() || reply.status != 429) return;
  const TimePoint until =
      now + parse_delay(reply.find("retry-after"), kDay).value_or(kDefaultPause);
  for (Category category : kCategories) extend(category, until);
}

void RateLimits::extend(Category category, TimePoint until) {
  std::atomic<TimePoint>& current = until_[static_cast<size_t>(category)];
  current = std::max(current.load(), until);
}

}  // namespace warmroute::sentry
