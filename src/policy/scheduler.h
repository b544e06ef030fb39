#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "base/result.h"
#include "policy/policy.h"

namespace warmroute {

class Scheduler;

// One engine's part in a request. It holds the lease, and tells the policy how things go.
// Destroying it unfinished counts as a failure.
class Leg {
 public:
  Leg() = default;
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
};

struct Plan {
  Leg prefill;  // empty unless the request is split
  Leg answer;   // or the one leg that RequestFacts::stage asked for
  Handoff handoff = Handoff::shared_cache;
  bool forwards_priority = false;
  std::string_view reason;
};

enum class Refusal { no_engine, no_prefill_engine, no_decode_engine };

// Owns one model's policy. Every call is for any thread, and none blocks for longer than a choice.
class Scheduler : public std::enable_shared_from_this<Scheduler> {
 public:
  explicit Scheduler(std::unique_ptr<Policy> policy);

  const Needs& needs() const { return needs_; }

  // Chooses engines and takes their leases, as one step.
  Result<Plan, Refusal> place(const std::shared_ptr<RequestFacts>& facts,
                              const SharedCandidates& candidates, TimePoint now);

 private:
  friend class Leg;
  const std::unique_ptr<Policy> policy_;
  const Needs needs_;
  std::mutex mutex_;
};

}  // namespace warmroute
