#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cache_index/match_detail.h"
#include "fleet/engine.h"
#include "fleet/verdict.h"
#include "placement/latency_goal.h"
#include "protocol/text_chunks.h"

namespace warmroute {

struct PromptKeys;     // cache_index/prompt_keys.h
struct DecisionTrace;  // placement/decision_trace.h

// Which part of a request an engine runs.
enum class Stage { whole, prefill, decode };

inline constexpr int64_t kBackgroundPriority = 1'000'000;

// Who a request's work is counted against while requests wait. Only the queue reads it.
struct TenantShare {
  uint64_t id = 0;  // 0 unless there are tenants
  double weight = 1;
  // What the queue expected of the request when it sent it.
  double charged_work = 0;
  double charged_cached_tokens = 0;
};

// All that a policy may know of a request. What the policy did not ask for in its Needs, and
// what the request does not have, is left empty.
struct RequestFacts {
  // `whole` asks for a full plan; the others replace one leg that failed.
  Stage stage = Stage::whole;
  bool generates = false;              // a JSON request that generates text
  bool has_several_sequences = false;  // vLLM hands only one over to a decode engine
  bool streaming = false;
  size_t body_bytes = 0;
  std::optional<uint32_t> max_tokens;
  uint32_t prompts = 1;
  uint32_t choices = 1;  // for each prompt
  uint64_t adapter = 0;  // stands for the name of its LoRA adapter; 0 for a base model
  LatencyGoal goal;
  std::optional<std::string> session_id;
  int64_t priority = 0;         // lower is more urgent
  bool sends_priority = false;  // the engine must be told it
  TenantShare tenant;

  std::vector<TextChunk> text;
  std::shared_ptr<const PromptKeys> blocks;  // null if there are no tokens, or none in time
  // Of all its prompts. Exact if there are blocks and one prompt, and otherwise a guess.
  uint32_t prompt_tokens = 0;
  // The context that an engine needs for it. 0 unless the engines differ in that.
  uint32_t context_tokens = 0;

  // By slot, from CacheTracker::look_up: the length of the prefix that each engine holds, in
  // tokens if there are blocks and otherwise in bytes.
  std::vector<uint32_t> matched;
  std::vector<MatchDetail> match_details;  // by slot, beside `matched` when that counts tokens
  // The longest match is all of an earlier prompt, so this is a conversation's next turn.
  bool next_turn = false;

  // Null unless this decision is being traced.
  DecisionTrace* trace = nullptr;

  uint32_t matched_on(const Engine& engine) const {
    return engine.slot < matched.size() ? matched[engine.slot] : 0;
  }
};

// How a request ended on one engine, as far as its reply told.
struct Completion {
  Verdict verdict = Verdict::inconclusive;
  std::optional<uint32_t> prompt_tokens;
  std::optional<uint32_t> output_tokens;
  std::optional<uint32_t> cached_tokens;
};

}  // namespace warmroute
