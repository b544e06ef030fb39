#pragma once

#include <atomic>
#include <string_view>

#include "lib/base/clock.h"
#include "lib/http/message.h"

namespace warmroute::sentry {

enum class Category { error, transaction };

inline constexpr Category kCategories[] = {Category::error, Category::transaction};

constexpr std::string_view name_of(Category category) {
  return category == Category::error ? "error" : "transaction";
}

// The pauses that Sentry has asked for.
class RateLimits {
 public:
  // Any thread.
  bool is_limited(Category category, TimePoint now) const {
    return now < until_[static_cast<size_t>(category)].load(std::memory_order_relaxed);
  }

  // For every reply, whatever its status. One thread only.
  void learn_from(const http::ResponseHead& reply, TimePoint now);

 private:
  void extend(Category category, TimePoint until);

  std::atomic<TimePoint> until_[std::size(kCategories)]{};
};

}  // namespace warmroute::sentry
