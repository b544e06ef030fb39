#pragma once

#include <memory>
#include <optional>

#include "lib/base/result.h"
#include "placement/policy.h"

namespace warmroute {

class Scheduler;

// One engine's part in a request. It holds the lease, and tells the policy how things go.
// Destroying it unfinished counts as a failure.
class Leg {
 public:
  Leg() = default;
  // For a request that is pinned to an engine, which no policy places or follows.
  explicit Leg(Engine& engine) : lease_(engine) {}
  Leg(Leg&&) noexcept = default;
  Leg& operator=(Leg&& other) noexcept;
  ~Leg() { finish({}, started_at_); }

  explicit operator bool() const { return static_cast<bool>(lease_); }
  Engine& engine() const { return lease_.engine(); }
  std::optional<uint32_t> rank() const { return rank_; }

  // The first byte of the reply's body has come.
  void first_output(TimePoint now);
  // A stream has carried `events` more events.
  void more_output(uint32_t events, TimePoint now);
  // Releases the lease. Later calls do nothing.
  void finish(const Completion& completion, TimePoint now);

 private:
  friend class Scheduler;
  Lease lease_;
  std::optional<uint32_t> rank_;
  TimePoint started_at_;
  // Set on the leg that computes the prompt.
  std::shared_ptr<Scheduler> scheduler_;
  std::shared_ptr<const RequestFacts> facts_;
  std::unique_ptr<Flight> flight_;
  uint32_t unreported_events_ = 0;
};

struct Plan {
  Leg prefill;  // empty unless the request is split
  Leg answer;   // or the one leg that RequestFacts::stage asked for
  Handoff handoff = Handoff::shared_cache;
  bool forwards_priority = false;
  std::string_view reason;
};

enum class Refusal {
  no_engine,
  no_prefill_engine,
  no_decode_engine,
  queue_full,
  queue_timeout,
};

using Placement = Result<Plan, Refusal>;

}  // namespace warmroute
