#pragma once

#include <memory>
#include <optional>

#include "lib/base/result.h"
#include "placement/policy.h"

namespace warmroute {

class Scheduler;

// One engine's part in a request. It holds the lease, and reports progress to the scheduler.
// Destroying it unfinished counts as an inconclusive attempt.
class Leg {
 public:
  // Empty if the request is pinned to its engine, and on a decode leg that no policy follows.
  struct Tracking {
    std::shared_ptr<Scheduler> scheduler;
    std::shared_ptr<const RequestFacts> facts;
    std::unique_ptr<Flight> flight;  // may be null
    std::optional<uint32_t> rank;
    Stage stage = Stage::whole;
  };

  // The tokens of a stream, and those of them that the scheduler has not been told of.
  struct Output {
    uint32_t total = 0;
    uint32_t unreported = 0;
  };

  Leg() = default;
  explicit Leg(Engine& engine) : lease_(engine) {}
  Leg(Engine& engine, Tracking tracking) : lease_(engine), tracking_(std::move(tracking)) {}
  Leg(Leg&&) noexcept = default;
  Leg& operator=(Leg&& other) noexcept;
  ~Leg() {
    if (lease_) finish({}, {});
  }

  explicit operator bool() const { return static_cast<bool>(lease_); }
  Engine& engine() const { return lease_.engine(); }
  std::optional<uint32_t> rank() const { return tracking_.rank; }

  // The scheduler calls this as it hands the leg over.
  void remember_prompt(TimePoint now);
  // The engine has begun its answer. An error's body does not count.
  void first_output(TimePoint now);
  // Nobody saw the answer, so its time is unknown.
  void assume_prompt_computed() { progress_.has_output = true; }
  // A stream has carried about this many more tokens.
  void more_output(uint32_t tokens, TimePoint now);
  // Releases the lease. Later calls do nothing.
  void finish(const Completion& completion, TimePoint now);

 private:
  struct Progress {
    std::optional<CacheTracker::Receipt> receipt;
    bool has_output = false;
    Output output;
  };

  void update_caches(const Completion& completion, TimePoint now);

  Lease lease_;
  Tracking tracking_;
  Progress progress_;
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
