#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace warmroute {

// Each has a Dialect. An engine counts as vLLM until its model cards have been read.
enum class EngineKind : uint8_t { vllm, sglang, llama_cpp, tensorrt_llm, openai };

// An engine with no role decodes too, and serves whole requests.
enum class Role : uint8_t { none, prefill, decode };

// Where one data-parallel rank publishes its KV events.
struct EventAddress {
  std::string host;
  uint16_t port = 0;
  std::optional<uint16_t> replay_port;

  bool operator==(const EventAddress&) const = default;
};

// What an engine says of itself, beside its models.
struct EngineTraits {
  enum class Priorities : uint8_t { ignored, lowest_first, highest_first };

  EngineKind kind = EngineKind::vllm;
  std::string weights;  // the path or Hub id of its model, where its cards do not give that
  std::vector<EventAddress> event_sources;  // by rank
  Priorities priorities = Priorities::lowest_first;

  bool can_split = true;  // a request, with another engine of its kind
  Role role = Role::none;
  bool serves_whole_requests = true;  // if not, it generates only with an engine of the other role
  bool caches_prefixes = true;
  uint32_t ranks = 1;
  uint16_t bootstrap_port = 0;            // where a decode engine asks it for a prompt's KV cache
  std::vector<std::string> transfer_ids;  // by rank: the names that it has there

  // What holds until the engine has been asked.
  static EngineTraits of(EngineKind kind) {
    return {.kind = kind, .can_split = kind == EngineKind::vllm};
  }

  bool operator==(const EngineTraits&) const = default;
};

}  // namespace warmroute
