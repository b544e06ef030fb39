#include "extensions/console/decision_log.h"

#include <algorithm>

#include "extensions/console/decision_json.h"
#include "extensions/console/request_ids.h"

namespace warmroute::console {

bool DecisionLog::wants_decision(TimePoint received_at) {
  TimePoint due = next_due_.load(std::memory_order_relaxed);
  while (due <= received_at) {
    const Duration gap = received_at < read_until_.load() ? kReadGap : kUnreadGap;
    const TimePoint earliest = received_at - static_cast<int64_t>(kBurst - 1) * gap;
    if (next_due_.compare_exchange_weak(due, std::max(due, earliest) + gap)) return true;
  }
  return false;
}

void DecisionLog::on_decision(const Call& call, const ObservedDecision& decision) {
  const double arrived = unix_seconds() - to_seconds(Clock::now() - call.received_at);
  journal_.add(
      {decision_json(call, decision, kMaxCandidates), call.id.substr(0, kMaxIdBytes), arrived});
}

std::string DecisionLog::read_after(uint64_t number, TimePoint now) {
  const bool is_new_reader = read_until_.exchange(now + kReaderRemembered) < now;
  if (is_new_reader) next_due_ = TimePoint::min();
  return journal_.json_after(number, kBurst);
}

}  // namespace warmroute::console
