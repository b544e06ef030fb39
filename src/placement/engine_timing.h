#pragma once

#include <string_view>

namespace warmroute {

// The speed and size of a pool's mean engine, as a policy has learnt them.
struct EngineTiming {
  double request_s = 0;
  double step_s = 0;
  double context_token_s = 0;
  double prefill_token_s = 0;
  double prefill_pair_s = 0;
  double kv_tokens = 0;
};

// The router publishes these, and replay reads them.
struct TimingMetric {
  std::string_view name;
  std::string_view help;
  double EngineTiming::* value;
};

inline constexpr TimingMetric kTimingMetrics[] = {
    {"warmroute_learned_request_seconds",
     "The time that a request takes to reach an engine's scheduler.", &EngineTiming::request_s},
    {"warmroute_learned_step_seconds", "The time of an engine's step with no work.",
     &EngineTiming::step_s},
    {"warmroute_learned_context_token_seconds", "What a token of context adds to a decode step.",
     &EngineTiming::context_token_s},
    {"warmroute_learned_prefill_token_seconds", "What a token of prefill adds to a step.",
     &EngineTiming::prefill_token_s},
    {"warmroute_learned_prefill_pair_seconds",
     "What a pair of a prefill token and an earlier one adds.", &EngineTiming::prefill_pair_s},
    {"warmroute_learned_kv_tokens", "The KV memory of an engine, or 0 if it is not known.",
     &EngineTiming::kv_tokens},
};

}  // namespace warmroute
