#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "engines/engine_queries.h"
#include "engines/handshake.h"
#include "engines/settings.h"

namespace warmroute {

struct KvEvent;

inline constexpr std::string_view kRankHeader = "X-data-parallel-rank";
inline constexpr std::string_view kEnginePriorityHeader = "x-vllm-priority";

// What the router would like to tell an engine, beside the client's request.
struct Instructions {
  std::optional<uint32_t> rank;
  std::optional<int64_t> priority;       // lower is more urgent; it overrides the client's
  std::optional<int64_t> body_priority;  // the body's `priority`, within its key's bound
  std::string_view priority_field;       // a member that the operator wants the priority in too
  std::string_view adapter;              // these two are empty for a base model
  std::string_view base_model;
  std::string response_id;
};

// One step in asking an engine for a prompt's token ids.
struct TokenizeStep {
  std::string_view path;
  std::string body;
};

// A prefill leg, and where it goes.
struct PrefillTarget {
  const Engine& engine;
  std::optional<uint32_t> rank;
  KvConnector connector;
  const Request& request;
};

// The flags with which an engine tells the router more. Each is empty if its kind has none.
struct HelpfulFlags {
  std::string_view kv_events;
  std::string_view cached_tokens;
  std::string_view metrics;
};

// All that differs between kinds of engine. The defaults are for a server of which nothing is known
// but that it speaks OpenAI's API: it is asked nothing else, and gets no member that it might
// reject. Dialects have no state, and every call is for any thread.
class Dialect {
 public:
  virtual ~Dialect() = default;

  virtual std::string_view name() const = 0;
  // The `owned_by` of its model cards.
  virtual std::string_view owner() const { return name(); }

  // Adds what the cards do not say. What cannot be learnt now keeps the value that it has.
  virtual Task<> describe(EngineProbe probe, const DialectSettings& settings,
                          EngineDescription& engine) const;
  virtual Task<Result<EngineReport>> read_report(EngineProbe probe) const = 0;
  virtual HelpfulFlags helpful_flags() const { return {}; }
  // A GET that costs the engine nothing.
  virtual std::string_view health_path() const { return "/health"; }
  // What comes before load_lora_adapter and unload_lora_adapter. Nothing if it has neither.
  virtual std::optional<std::string_view> adapter_path_prefix() const { return std::nullopt; }

  virtual bool can_tokenize() const { return false; }
  // Whether it has /render routes, and so may render chats in other ways than /tokenize does.
  virtual bool has_render_routes() const { return false; }
  // `question` is a body for vLLM's /tokenize.
  virtual TokenizeStep first_tokenize_step(std::string question) const {
    return {"/tokenize", std::move(question)};
  }
  // Nothing if `reply`, to the step with that path, has the ids.
  virtual std::optional<TokenizeStep> next_tokenize_step(std::string_view /*path*/,
                                                         std::string_view /*reply*/) const {
    return std::nullopt;
  }

  // Corrects a decoded KV event. False if it is to be skipped.
  virtual bool adjust(KvEvent& /*event*/) const { return true; }

  virtual void instruct(const Engine& /*engine*/, const Instructions& /*instructions*/,
                        Splice& /*body*/, http::Headers& /*headers*/) const {}
  // Whether its streams can report token ids, as resuming them needs.
  virtual bool streams_token_ids() const { return false; }

  // Why an engine that is set up to split can hand no prompt over, or else empty.
  virtual std::string_view handover_fault(const EngineTraits& /*traits*/,
                                          KvConnector /*connector*/) const {
    return {};
  }
  // Null if this prefill engine cannot hand a prompt over now.
  virtual std::unique_ptr<Handshake> start_handshake(const PrefillTarget& /*prefill*/) const {
    return nullptr;
  }
};

// In the order of EngineKind.
std::span<const Dialect* const> dialects();
inline const Dialect& dialect_of(EngineKind kind) { return *dialects()[static_cast<size_t>(kind)]; }
inline const Dialect& dialect_of(const Engine& engine) { return dialect_of(engine.kind()); }
std::optional<EngineKind> kind_named(std::string_view name);

// Lists the engine's models, recognises its kind by them, and asks what that kind can tell.
// `earlier` holds for what it does not answer now.
Task<Result<EngineDescription>> describe_engine(EngineProbe probe, DialectSettings settings,
                                                EngineTraits earlier = {});

}  // namespace warmroute
