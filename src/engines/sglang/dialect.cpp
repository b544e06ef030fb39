#include "engines/sglang/dialect.h"

#include <fmt/core.h>

#include "engines/events/event_batch.h"
#include "engines/sglang/reports.h"
#include "lib/base/text.h"
#include "lib/base/uuid.h"
#include "protocol/token_guess.h"

namespace warmroute {
namespace {

// Both engines get the same body, and meet in a room on the prefill engine's bootstrap server.
// For several sequences the engines count rooms up from this one.
class BootstrapHandshake final : public Handshake {
 public:
  BootstrapHandshake(std::string host, const EngineTraits& traits, std::optional<uint32_t> rank)
      : host_(std::move(host)), port_(traits.bootstrap_port), room_(random_bits() >> 2) {
    // A room belongs to the rank that is its remainder.
    if (rank) room_ += *rank % traits.ranks - room_ % traits.ranks;
  }

  bool is_concurrent() const override { return true; }
  void edit_prefill(Splice& body) const override { edit_decode(body); }
  void edit_decode(Splice& body) const override {
    body.set("bootstrap_host", json_string(host_));
    body.set("bootstrap_port", std::to_string(port_));
    body.set("bootstrap_room", std::to_string(room_));
  }

 private:
  const std::string host_;
  const uint16_t port_;
  uint64_t room_;
};

// Older releases have only the second name.
Task<std::optional<std::string>> get_info(const EngineProbe& probe, std::string_view name) {
  const auto info = co_await probe.get_object(fmt::format("/{}", name));
  co_return info == "{}" ? co_await probe.get_object(fmt::format("/get_{}", name)) : info;
}

void set_priority(const EngineTraits& traits, const Instructions& instructions, Splice& body) {
  using enum EngineTraits::Priorities;
  // It can be told to refuse a priority that it would ignore.
  if (traits.priorities == ignored) return body.erase("priority");
  // A request without one would go after all others, even those in the background.
  const int64_t priority =
      std::max(instructions.priority.value_or(instructions.body_priority.value_or(0)), -INT64_MAX);
  body.set("priority", std::to_string(traits.priorities == highest_first ? -priority : priority));
}

class SglangDialect final : public Dialect {
 public:
  std::string_view name() const override { return "sglang"; }

  Task<> describe(EngineProbe probe, const DialectSettings& /*settings*/,
                  EngineDescription& engine) const override {
    if (const auto info = co_await get_info(probe, "server_info"))
      sglang::read_server_info(JsonValue(*info), probe.host(), engine.traits);
    // This has the role even if it has changed since the start, and never waits for the scheduler.
    if (const auto info = co_await get_info(probe, "model_info"))
      sglang::read_model_info(JsonValue(*info), engine.traits);
  }

  Task<Result<EngineReport>> read_report(EngineProbe probe) const override {
    const Result<std::string> text = co_await probe.get("/metrics");
    EngineReport report = text ? sglang::parse_metrics(*text) : EngineReport();
    const auto loads = co_await probe.get_object("/v1/loads");
    const bool has_loads = loads && sglang::read_loads(JsonValue(*loads), report);
    if (!text && !has_loads) co_return fail(text.error());
    co_return report;
  }

  HelpfulFlags helpful_flags() const override {
    return {.kv_events = R"(--kv-events-config '{"publisher": "zmq", "endpoint": "tcp://*:5557", )"
                         R"("replay_endpoint": "tcp://*:6557"}')",
            .cached_tokens = "--enable-cache-report",
            .metrics = "--enable-metrics"};
  }

  // Its /health generates a token.
  std::string_view health_path() const override { return "/ready"; }
  std::optional<std::string_view> adapter_path_prefix() const override { return ""; }
  bool can_tokenize() const override { return true; }

  // With this member it renders the messages as they are, and without it as the chat route does.
  TokenizeStep first_tokenize_step(std::string question) const override {
    constexpr std::string_view kMember = R"(,"add_generation_prompt":true)";
    const JsonValue value = JsonValue(question)["add_generation_prompt"];
    if (value.boolean() == true) {
      const size_t end = value.raw().data() + value.raw().size() - question.data();
      question.erase(end - kMember.size(), kMember.size());
    }
    return {"/tokenize", std::move(question)};
  }

  bool adjust(KvEvent& event) const override {
    if (event.is_map) event.blocks.may_hide_salt = false;
    event.clears_every_tier = true;
    return !event.has_owner;
  }

  void instruct(const Engine& engine, const Instructions& instructions, Splice& body,
                http::Headers& headers) const override {
    if (instructions.rank) headers.add(kRankHeader, std::to_string(*instructions.rank));
    if (!instructions.response_id.empty())
      body.set("request_id", json_string(instructions.response_id));
    // The adapter's name alone would get the base model's answer.
    if (!instructions.adapter.empty())
      body.set_model(fmt::format("{}:{}", instructions.base_model, instructions.adapter));
    if (body.request().route().runs_model()) set_priority(*engine.traits(), instructions, body);
  }

  std::unique_ptr<Handshake> start_handshake(const PrefillTarget& prefill) const override {
    const auto traits = prefill.engine.traits();
    if (traits->role != Role::prefill || traits->bootstrap_port == 0) return nullptr;
    return std::make_unique<BootstrapHandshake>(
        prefill.engine.address.host, *traits,
        runs_several_sequences(prefill.request) ? std::nullopt : prefill.rank);
  }
};

}  // namespace

const Dialect& sglang_dialect() {
  static const SglangDialect kDialect;
  return kDialect;
}

}  // namespace warmroute
