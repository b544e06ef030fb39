#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "fleet/candidates.h"
#include "fleet/verdict.h"
#include "lib/base/clock.h"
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

// How a decode engine comes by what the prefill engine computed.
enum class Handoff {
  shared_cache,        // the engines arrange it themselves
  kv_transfer_params,  // the prefill reply says where the blocks are
};

// Indexes are into the candidates.
struct Decision {
  enum class Kind {
    send,
    no_prefill_engine,
    no_decode_engine,
    hold,  // keep it in the queue
  };

  size_t engine = 0;        // it answers, runs the one leg that was asked for, or is waited for
  std::string_view reason;  // a literal, such as "prefix" or "least_loaded"
  Kind kind = Kind::send;
  std::optional<size_t> prefill_engine;  // it runs first
  Handoff handoff = Handoff::shared_cache;
  std::optional<uint32_t> rank;  // the data-parallel rank of the first engine to run
  bool forwards_priority = false;
  // With a hold: when to ask again. One that is near the front of the queue, or names no time, is
  // also offered whenever a request has a first output or ends.
  TimePoint review_at = kNever;
};

// How a request ended on one engine, as far as its reply told.
struct Completion {
  Verdict verdict = Verdict::inconclusive;
  std::optional<uint32_t> prompt_tokens;
  std::optional<uint32_t> output_tokens;
  std::optional<uint32_t> cached_tokens;
};

// Follows one request on the engine that computes its prompt. Every call is under the model's
// lock, and `finish` is the last.
class Flight {
 public:
  // A stream takes the model's lock once for this many events.
  static constexpr uint32_t kEventsPerReport = 16;

  virtual ~Flight() = default;

  // Only for a stream: another reply is silent until it is complete.
  virtual void first_output(TimePoint /*now*/) {}
  // A stream's later events, several at a time.
  virtual void more_output(uint32_t /*events*/, TimePoint /*now*/) {}
  virtual void finish(const Completion& /*completion*/, TimePoint /*now*/) {}
};

// Places the requests of one model. A policy does no I/O and reads no clock, so that replay runs
// the code that serves traffic.
class Policy {
 public:
  virtual ~Policy() = default;

  virtual Needs needs() const { return {}; }

  // Fills `facts.matched`. Any thread, without the model's lock.
  virtual void look_up(RequestFacts& /*facts*/, const Candidates& /*candidates*/,
                       TimePoint /*now*/) const {}

  // Under the model's lock, which also covers taking the lease. There is at least one candidate.
  // If the facts have a decision trace, any scores go on it, and a dry run must change no later
  // choice.
  virtual Decision choose(const RequestFacts& facts, const Candidates& candidates,
                          TimePoint now) = 0;

  // Under the lock, straight after a choice. Null if the policy does not follow requests.
  virtual std::unique_ptr<Flight> follow(const RequestFacts& /*facts*/, const Engine& /*engine*/,
                                         TimePoint /*now*/) {
    return nullptr;
  }

  // The next three are for a policy that holds requests, and run under the lock. A review offers
  // the waiting requests in turn to `choose_or_hold`: by priority, then by arrival plus handicap.
  virtual void begin_review(TimePoint /*now*/) {}
  virtual Decision choose_or_hold(const RequestFacts& facts, const Candidates& candidates,
                                  Duration /*waited*/, TimePoint now) {
    return choose(facts, candidates, now);
  }
  virtual Duration handicap(const RequestFacts& /*facts*/, const Candidates& /*candidates*/,
                            Duration /*waited*/) {
    return {};
  }

  // Notes where a prompt went: the first engine of each plan. Any thread, without the lock.
  virtual void remember(const RequestFacts& /*facts*/, const Engine& /*engine*/,
                        std::optional<uint32_t> /*rank*/, TimePoint /*now*/) const {}

  // Learns how that engine's reply ended. Any thread, without the lock.
  virtual void confirm(const RequestFacts& /*facts*/, const Engine& /*engine*/,
                       const Completion& /*completion*/, TimePoint /*now*/) const {}
};

}  // namespace warmroute
