// The routes that describe or change the engine itself.

#include <fmt/core.h>

#include <utility>

#include "lib/base/text.h"
#include "lib/base/url.h"
#include "lib/base/version.h"
#include "simulation/server/handlers.h"

namespace warmroute::sim {
namespace {

constexpr size_t kMaxModels = 1024;

http::Response text_reply(std::string text) {
  return {.body = std::move(text), .content_type = "text/plain; charset=utf-8"};
}

std::string model_card(const EngineState& engine, const Model& model) {
  const bool is_base = model.parent.empty();
  return fmt::format(
      R"({{"id":{},"object":"model","created":{},"owned_by":"vllm","root":{},"parent":{},)"
      R"("max_model_len":{},"permission":[]}})",
      json_string(model.name), engine.started_at_unix_s, json_string(model.root),
      is_base ? "null" : json_string(model.parent),
      is_base ? std::to_string(engine.settings.max_model_len) : "null");
}

}  // namespace

Answer health(Call& /*call*/) { return text_reply(""); }

Answer show_version(Call& /*call*/) {
  return json_reply(fmt::format(R"({{"version":"{}+modelled"}})", version()));
}

Answer show_load(Call& call) {
  size_t load = 0;
  for (const Rank& rank : call.engine.ranks) load += rank.load();
  return json_reply(fmt::format(R"({{"server_load":{}}})", load));
}

Answer list_models(Call& call) {
  std::string cards;
  for (const Model& model : call.engine.models) append_item(cards, model_card(call.engine, model));
  return json_reply(R"({"object":"list","data":[)" + cards + "]}");
}

Answer load_adapter(Call& call) {
  const std::string name = call.json["lora_name"].string().value_or("");
  const std::string path = call.json["lora_path"].string().value_or("");
  if (name.empty() || path.empty()) return bad_request("Give both `lora_name` and `lora_path`.");
  if (call.engine.find_model(name) != nullptr) {
    return bad_request(fmt::format("The LoRA adapter '{}' has already been loaded.", name));
  }
  if (call.engine.models.size() >= kMaxModels) return bad_request("Too many adapters are loaded.");
  const Model base = call.engine.models.front();
  call.engine.models.push_back({name, path, base.name, ++call.engine.last_lora_id, base.tokenizer});
  return text_reply(fmt::format("Success: LoRA adapter '{}' added successfully.", name));
}

Answer unload_adapter(Call& call) {
  const std::string name = call.json["lora_name"].string().value_or("");
  auto is_it = [&](const Model& model) { return model.lora_id != 0 && model.name == name; };
  if (std::erase_if(call.engine.models, is_it) == 0) {
    return not_found(fmt::format("The LoRA adapter '{}' cannot be found.", name));
  }
  return text_reply(fmt::format("Success: LoRA adapter '{}' removed successfully.", name));
}

Answer go_to_sleep(Call& call) {
  call.engine.asleep = true;
  const bool keeps_cache = query_parameter(call.head.query, "level") == "0";
  for (Rank& rank : call.engine.ranks) {
    rank.abort_all();
    if (!keeps_cache) rank.reset_cache();
  }
  return text_reply("");
}

Answer wake_up(Call& call) {
  call.engine.asleep = false;
  return text_reply("");
}

Answer is_sleeping(Call& call) {
  return json_reply(fmt::format(R"({{"is_sleeping":{}}})", call.engine.asleep));
}

Answer reset_prefix_cache(Call& call) {
  bool success = true;
  for (Rank& rank : call.engine.ranks) success &= rank.reset_cache();
  return json_reply(fmt::format(R"({{"success":{}}})", success));
}

Answer list_event_sources(Call& call) {
  std::string sources;
  for (size_t rank = 0; rank < call.engine.publishers.size(); ++rank) {
    EventPublisher& publisher = *call.engine.publishers[rank];
    const std::string replay = publisher.replay_endpoint();
    append_item(
        sources,
        fmt::format(R"("{}":{{"enable_kv_cache_events":true,"publisher":"zmq",)"
                    R"("endpoint":{},"replay_endpoint":{},"topic":{},"subscribers":{}}})",
                    rank, json_string(publisher.endpoint()),
                    replay.empty() ? "null" : json_string(replay),
                    json_string(call.engine.settings.events.topic), publisher.count_subscribers()));
  }
  return json_reply("{" + sources + "}");
}

}  // namespace warmroute::sim
