#pragma once

#include <array>

#include "placement/auto/flight.h"
#include "placement/decision_trace.h"

namespace warmroute::automatic {

// The terms of a cost, each in weighted seconds. The two lists have the same order.
struct Term {
  enum : size_t {
    wait,
    prefill,
    decode,
    others,
    goals,
    too_large,
    crowding,
    adapter,
    transfer,
    count
  };
};
inline constexpr std::array<ScoreTerm, Term::count> kCostTerms = {{
    {"wait", "the wait for the engine's queued prefill, its memory or a place in its batch"},
    {"prefill", "computing the uncached part of the prompt, with what that stalls and evicts"},
    {"decode", "generating the answer at the engine's speed and load"},
    {"others", "slowing the answers that are running"},
    {"goals", "the risk that this request or others miss their latency goals"},
    {"too_large", "a prompt that is larger than the engine's memory"},
    {"crowding", "the wait for room among the engine's conversations"},
    {"adapter", "loading the LoRA adapter, and unloading another"},
    {"transfer", "moving the prompt's KV cache from the prefill engine"},
}};

// What it would mean to give a request to one engine. Times are in seconds.
struct Quote {
  std::array<double, Term::count> terms{};  // add_misses fills in `goals`
  double cost = 0;                          // their sum
  double hold = 0;  // if positive, how long until the engine has room for the request

  bool is_crowded = false;  // see Conversations::Admission
  double starts_in = 0;     // when the engine could begin its prefill
  double prefill = 0;
  double transfer = 0;     // on a decode leg, in place of the prefill
  double step_before = 0;  // the engine's decode step without the request
  double step_after = 0;
};

// Load that an engine's estimate leaves out: requests that were pinned to it or placed by another
// policy, and room that is reserved for more urgent ones.
struct OtherLoad {
  double requests = 0;
  double tokens = 0;
  double prefill_s = 0;
};

// `cached_tokens` of the request are on the engine.
Quote quote_for(const RequestEstimate& request, double cached_tokens, const EngineEstimate& engine,
                const OtherLoad& others, const LearnedModel& learned, TimePoint now);

}  // namespace warmroute::automatic
