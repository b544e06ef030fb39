#include "engines/vllm/dialect.h"

#include <map>

#include "cache_index/index.h"
#include "engines/events/event_address.h"
#include "engines/vllm/engine_metrics.h"
#include "engines/vllm/handshakes.h"
#include "lib/base/text.h"

namespace warmroute {
namespace {

// The keys count within the whole deployment, and a server's own ranks count from 0.
std::vector<JsonValue> values_by_rank(JsonValue object) {
  std::map<int64_t, JsonValue> sorted;
  for (const auto& [key, value] : object.members()) {
    const auto rank = parse_integer(key.escaped());
    if (rank && sorted.size() < kMaxRanks) sorted[*rank] = value;
  }
  std::vector<JsonValue> values;
  values.reserve(sorted.size());
  for (const auto& [rank, value] : sorted) values.push_back(value);
  return values;
}

// None unless every rank can be followed.
std::vector<EventAddress> read_event_sources(JsonValue ranks, std::string_view engine_host) {
  auto address_in = [](JsonValue rank, std::string_view key) {
    std::string text = rank[key].string().value_or("");
    if (text.starts_with("tcp://*:")) text.replace(text.find('*'), 1, "0.0.0.0");
    return parse_event_address(text);
  };
  std::vector<EventAddress> sources;
  for (JsonValue rank : values_by_rank(ranks)) {
    Result<EventAddress> address = address_in(rank, "endpoint");
    if (!address || rank["enable_kv_cache_events"].boolean() == false) return {};
    address->host = reachable_host(address->host, engine_host);
    if (const auto replay = address_in(rank, "replay_endpoint"))
      address->replay_port = replay->port;
    sources.push_back(std::move(*address));
  }
  return sources;
}

Task<> find_mooncake_ids(EngineProbe probe, uint16_t port, EngineTraits& traits) {
  const EngineAccess keyless{probe.access.client};
  const EngineProbe bootstrap{keyless, "http://" + join_host_port(probe.host(), port),
                              probe.timeout, probe.stop};
  const auto ranks = co_await bootstrap.get_object("/query");
  if (!ranks) co_return;
  traits.bootstrap_port = port;
  traits.transfer_ids.clear();
  for (JsonValue rank : values_by_rank(JsonValue(*ranks)))
    traits.transfer_ids.push_back(rank["engine_id"].string().value_or(""));
}

class VllmDialect final : public Dialect {
 public:
  std::string_view name() const override { return "vllm"; }

  Task<> describe(EngineProbe probe, const DialectSettings& settings,
                  EngineDescription& engine) const override {
    if (const auto ranks = co_await probe.get_object("/kv_event_sources"))
      engine.traits.event_sources = read_event_sources(JsonValue(*ranks), probe.host());
    if (settings.connector == KvConnector::mooncake)
      co_await find_mooncake_ids(probe, settings.mooncake_port, engine.traits);
  }

  Task<Result<EngineReport>> read_report(EngineProbe probe) const override {
    co_return (co_await probe.get("/metrics")).map(parse_vllm_metrics);
  }

  HelpfulFlags helpful_flags() const override {
    return {.kv_events = R"(--kv-events-config '{"enable_kv_cache_events": true, )"
                         R"("publisher": "zmq", "endpoint": "tcp://*:5557", )"
                         R"("replay_endpoint": "tcp://*:6557"}')",
            .cached_tokens = "--enable-prompt-tokens-details",
            .metrics = "no --disable-log-stats"};
  }

  std::optional<std::string_view> adapter_path_prefix() const override { return "/v1"; }
  bool can_tokenize() const override { return true; }
  bool has_render_routes() const override { return true; }
  bool streams_token_ids() const override { return true; }

  void instruct(const Engine& /*engine*/, const Instructions& instructions, Splice& body,
                http::Headers& headers) const override {
    if (instructions.rank) headers.add(kRankHeader, std::to_string(*instructions.rank));
    if (!instructions.response_id.empty())
      body.set("request_id", json_string(instructions.response_id));
    if (!instructions.priority) return;
    // vLLM reads this header on every API, and prefers it to the body's member.
    const std::string priority = std::to_string(*instructions.priority);
    headers.add(kEnginePriorityHeader, priority);
    if (!instructions.priority_field.empty()) body.set(instructions.priority_field, priority);
  }

  std::string_view handover_fault(const EngineTraits& traits,
                                  KvConnector connector) const override {
    if (connector != KvConnector::mooncake || !traits.transfer_ids.empty()) return {};
    return "its Mooncake bootstrap server does not answer. Check --kv-mooncake-port";
  }

  std::unique_ptr<Handshake> start_handshake(const PrefillTarget& prefill) const override {
    return start_vllm_handshake(prefill);
  }
};

}  // namespace

const Dialect& vllm_dialect() {
  static const VllmDialect kDialect;
  return kDialect;
}

}  // namespace warmroute
