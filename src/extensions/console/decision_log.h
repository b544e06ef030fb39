#pragma once

#include <atomic>

#include "extensions/console/journal.h"
#include "proxy/decision_observer.h"

namespace warmroute::console {

// The latest decisions. It takes all of light traffic and a sample of heavy traffic, a larger one
// while somebody reads it, so its cost does not grow with the load. Any thread.
class DecisionLog : public DecisionObserver {
 public:
  static constexpr size_t kBurst = 100;  // also the most that one read gives
  static constexpr size_t kCapacity = 2000;
  static constexpr size_t kMaxBytes = 4 << 20;
  static constexpr size_t kMaxCandidates = 64;
  static constexpr Duration kUnreadGap = std::chrono::seconds(1);
  static constexpr Duration kReadGap = std::chrono::milliseconds(50);
  static constexpr Duration kReaderRemembered = std::chrono::seconds(10);

  bool wants_decision(TimePoint received_at) override;
  void on_decision(const Call& call, const ObservedDecision& decision) override;

  // As Journal::json_after.
  std::string read_after(uint64_t number, TimePoint now);
  // Each has its request's id and time of arrival.
  Journal::Entries kept() const { return journal_.entries(); }

 private:
  Journal journal_{kCapacity, kMaxBytes};
  // Each decision taken moves this on by a gap. It may trail the clock by a burst's worth of gaps.
  std::atomic<TimePoint> next_due_ = TimePoint::min();
  std::atomic<TimePoint> read_until_ = TimePoint::min();
};

}  // namespace warmroute::console
