#pragma once

#include <cstdint>

#include "lib/base/clock.h"

namespace warmroute {

// The size and speed of a modelled engine. The defaults are vLLM serving Llama-3.1-8B in BF16 on
// one H100; docs/replay.md gives their sources.
struct EngineProfile {
  uint32_t block_tokens = 16;
  uint64_t kv_capacity_tokens = 467'280;
  uint32_t step_tokens = 8192;  // the budget of one step
  uint32_t max_running = 1024;
  uint32_t adapter_slots = 0;  // 0 means that any number of LoRA adapters are loaded at no cost
  double speed = 1;            // 2 halves every time

  double request_us = 15'600;  // before a request can be scheduled
  double prompt_token_us = 0;  // more, for tokenizing: each token of the prompt, cached or not
  double step_us = 5753;
  double prefill_token_us = 17.25;
  double decode_request_us = 6.0;
  double attention_pair_us = 0.0009;
  double context_token_us = 0.05;
  double adapter_load_us = 100'000;
  // For a prompt that a prefill engine hands over: 128 KiB a token at 200 Gbit/s.
  double transfer_us = 5000;
  double transfer_token_us = 5.24;
};

// What one step computes.
struct StepWork {
  uint32_t prefill_tokens = 0;
  uint32_t decoding = 0;
  uint32_t adapter_loads = 0;
  double attention_pairs = 0;   // summed over the chunks of prefill
  uint64_t context_tokens = 0;  // summed over the decoding requests

  void add_chunk(uint32_t tokens_before, uint32_t tokens) {
    prefill_tokens += tokens;
    attention_pairs += tokens * (tokens_before + tokens / 2.0);
  }
};

inline Duration step_time(const EngineProfile& profile, const StepWork& work) {
  const double us = profile.step_us + profile.prefill_token_us * work.prefill_tokens +
                    profile.decode_request_us * work.decoding +
                    profile.adapter_load_us * work.adapter_loads +
                    profile.attention_pair_us * work.attention_pairs +
                    profile.context_token_us * static_cast<double>(work.context_tokens);
  return from_seconds(us * 1e-6 / profile.speed);
}

}  // namespace warmroute
