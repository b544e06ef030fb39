#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "fleet/candidates.h"
#include "lib/base/clock.h"
#include "placement/cache_tracker.h"
#include "placement/engine_timing.h"
#include "placement/facts.h"

namespace warmroute {

enum class PromptNeed {
  nothing,
  text,
  tokens,
  tokens_or_text,  // the text if there are no tokens
};

// The facts that cost something to learn, and so are learnt only for a policy that wants them.
struct Needs {
  PromptNeed prompt = PromptNeed::nothing;
  bool session = false;
  bool priority = false;

  bool wants_tokens() const {
    return prompt == PromptNeed::tokens || prompt == PromptNeed::tokens_or_text;
  }
};

// The terms on which a request is split. They decide its errors and its retries.
enum class Handoff {
  shared_cache,  // the engines arrange the transfer themselves
  orchestrated,  // the router does; a leg that fails is tried again alone, or named in the error
  transparent,   // the same, but the client cannot tell, and after a failure all is decided anew
};

// What a request asks of an engine. The queue orders requests and reserves room by it.
struct Demand {
  double tokens = 0;
  double prefill_s = 0;
  double handicap_s = 0;        // it is lined up as if it had come this much later
  double reserves_after_s = 0;  // after this wait, room is kept for it against all others
};

// Room that the queue keeps on an engine for a waiting request. It binds less urgent requests.
struct Reservation {
  EngineSlot engine = 0;
  int64_t priority = 0;
  Demand demand;
};

// One request, as it is put to a policy.
struct Query {
  const RequestFacts& facts;
  const Candidates& candidates;  // at least one, and any subset of the pool
  TimePoint now;
  std::optional<Duration> waited;  // empty if the request cannot wait
  std::span<const Reservation> reservations;
  // It should wait only for room: its tenant has less than its share, or its time is running out.
  bool is_due = false;
};

// Indexes are into the candidates.
struct Decision {
  enum class Kind {
    send,
    no_prefill_engine,
    no_decode_engine,
    hold,  // set by the queue, never by a policy
  };

  size_t engine = 0;        // it answers, or runs the one leg that was asked for
  std::string_view reason;  // a literal, such as "prefix" or "least_loaded"
  Kind kind = Kind::send;
  std::optional<size_t> prefill_engine;  // it runs first
  Handoff handoff = Handoff::shared_cache;
  std::optional<uint32_t> rank;  // the data-parallel rank of the first engine to run
  std::optional<uint32_t> decode_rank;
  bool forwards_priority = false;
  // When the engine is expected to have room. kNever means not before another request progresses.
  TimePoint room_at = TimePoint::min();
};

// Follows one request on one engine. Every call is under the pool's lock,
// and `finish` is the last.
class Flight {
 public:
  // A stream takes the pool's lock once for this many events.
  static constexpr uint32_t kEventsPerReport = 16;

  virtual ~Flight() = default;

  // Only for a stream: another reply is silent until it is complete.
  virtual void first_output(TimePoint /*now*/) {}
  // A stream's later events, several at a time.
  virtual void more_output(uint32_t /*events*/, TimePoint /*now*/) {}
  virtual void finish(const Completion& /*completion*/, TimePoint /*now*/) {}
};

// Chooses engines for the requests of one pool. A policy does no I/O and reads no clock, so that
// replay runs the code that serves traffic. Every virtual call is under the pool's lock.
class Policy {
 public:
  explicit Policy(Needs needs = {}, CacheTracker::Indexes indexes = {})
      : needs_(needs), caches_(std::move(indexes)) {}
  virtual ~Policy() = default;

  const Needs& needs() const { return needs_; }
  CacheTracker& caches() { return caches_; }

  // Called before `choose`, to take in outside changes such as new engines and other replicas'
  // load.
  virtual void sync(const Query& /*query*/) {}
  // Writes any scores to the facts' decision trace, if there is one.
  virtual Decision choose(const Query& query) const = 0;
  // The request is being sent as `choose` has just decided. Returns null unless the policy wants to
  // follow it.
  virtual std::unique_ptr<Flight> commit(const Query& /*query*/, const Decision& /*decision*/) {
    return nullptr;
  }
  // For a split request, `commit` gives the flight of the prefill leg, and this that of the other.
  virtual std::unique_ptr<Flight> commit_decode(const Query& /*query*/,
                                                const Decision& /*decision*/, Flight* /*prefill*/) {
    return nullptr;
  }
  // Only a policy that sets Decision::room_at needs this.
  virtual Demand demand(const Query& /*query*/) const { return {}; }
  // Nothing unless the policy has learnt it well enough to rely on.
  virtual std::optional<EngineTiming> timing() const { return std::nullopt; }

 private:
  const Needs needs_;
  CacheTracker caches_;
};

}  // namespace warmroute
