#include "cache_index/event_audit.h"

#include <algorithm>

namespace warmroute {
namespace {

constexpr size_t kFailuresInDoubt = 12;
constexpr size_t kFailuresForgiven = 4;
constexpr uint32_t kLongestTerm = 1 << 16;
// A hit below this says little, and is worth little.
constexpr uint32_t kLeastTellingTokens = 64;

}  // namespace

void EventAudit::count(Checks& checks, bool has_failed, EventDoubt doubt) {
  (checks <<= 1)[0] = has_failed;
  if (doubt_ || checks.count() < kFailuresInDoubt) return;
  doubt_ = doubt;
  // Each relapse doubles the term, so that a lasting fault costs ever less.
  requests_left_ = next_term_;
  next_term_ = std::min(2 * next_term_, kLongestTerm);
}

void EventAudit::count_announcement(bool is_announced, bool has_others) {
  count(unannounced_, !is_announced, has_others ? EventDoubt::other_tokens : EventDoubt::silent);
}

void EventAudit::count_hit(uint32_t predicted_tokens, uint32_t cached_tokens,
                           uint32_t block_tokens) {
  const auto [less, more] = std::minmax(predicted_tokens, cached_tokens);
  const uint32_t slack = std::max(2 * block_tokens, kLeastTellingTokens);
  // In doubt, the prediction did not come from the events.
  if (doubt_ || more <= slack) return;
  const bool differs = more - less > std::max(slack, more / 4);
  count(overestimated_, differs && more == predicted_tokens, EventDoubt::too_many_hits);
  count(underestimated_, differs && more == cached_tokens, EventDoubt::too_few_hits);
}

void EventAudit::count_request() {
  if (!doubt_) return;
  if (requests_left_ > 0) --requests_left_;
  if (requests_left_ > 0 || unannounced_.count() > kFailuresForgiven) return;
  doubt_.reset();
  overestimated_.reset();
  underestimated_.reset();
}

}  // namespace warmroute
