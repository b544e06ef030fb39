#include "server/adapter_routes.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engines/dialect.h"
#include "lib/async/task_group.h"
#include "lib/base/text.h"
#include "lib/json/json_builder.h"
#include "lib/json/json_view.h"
#include "lib/telemetry/log.h"
#include "server/adapter_pool.h"

namespace warmroute {
namespace {

// An engine may have to download the adapter.
constexpr Duration kLoadTimeout = std::chrono::minutes(10);
constexpr Duration kAnswerTimeout = std::chrono::seconds(10);
constexpr size_t kMaxEngineReplyBytes = 64 << 10;
constexpr size_t kMaxMessageBytes = 1000;
constexpr size_t kMaxAdapterNameBytes = 256;

constexpr std::string_view kChanged = "changed";
constexpr std::string_view kUnchanged = "unchanged";  // it refused, but is in the wanted state
constexpr std::string_view kFailed = "failed";

struct EngineResult {
  Member member;
  std::string_view result = kFailed;
  std::optional<int> status;  // the engine's, if it answered
  std::string message;
};

std::string message_in(const http::Fetched& reply) {
  std::string message = reply.body;
  if (reply.head.status == 404 && reply.body.find("\"Not Found\"") != std::string::npos) {
    message = "It has no such route. vLLM needs VLLM_ALLOW_RUNTIME_LORA_UPDATING=1.";
  } else if (const auto json = JsonView::parse(reply.body)) {
    message = (*json)["error_message"].string().value_or(reply.body);
    message = (*json)["error"]["message"].string().value_or(message);
  }
  return message.substr(0, kMaxMessageBytes);
}

const ServedModel* model_named(const std::vector<ServedModel>& models, std::string_view name) {
  const auto found = std::ranges::find(models, name, &ServedModel::name);
  return found == models.end() ? nullptr : &*found;
}

// One admin's call, on its way to the engines.
struct AdapterRollout {
  Task<> apply(EngineResult& engine) {
    // A sleeping engine has given up the GPU memory that the adapter would be copied to.
    if (is_load && engine.member.asleep) {
      engine.message = "It is asleep, so it was not called.";
      co_return;
    }
    const std::string& url = engine.member.engine->url;
    const EngineTraits& traits = engine.member.spec->traits;
    const auto prefix = dialect_of(traits.kind).adapter_path_prefix();
    if (!prefix) {
      engine.message = "Its kind of engine cannot change adapters, so it was not called.";
      co_return;
    }
    auto reply = co_await call.client.fetch(request_to(url, *prefix));
    if (!reply) {
      engine.message = "It did not answer: " + reply.error().cause;
      co_return;
    }
    engine.status = reply->head.status;
    engine.message = message_in(*reply);
    const bool obeyed = reply->head.status / 100 == 2;

    const TimePoint asked_at = Clock::now();
    auto list = co_await describe_engine({access, url, kAnswerTimeout, call.cancellation},
                                         {.kind = traits.kind}, traits);
    if (!list) {
      if (obeyed) engine.message = "It obeyed, but cannot list its models: " + list.error();
      co_return;
    }
    const bool is_as_wanted = is_wanted(model_named(list->models, name));
    const bool is_routed =
        co_await record(*engine.member.engine, std::move(list->models), asked_at);
    if (obeyed && is_routed == is_load) {
      engine.result = kChanged;
    } else if (obeyed) {
      engine.message = is_load ? "It obeyed, but the router does not list the adapter for it. "
                                 "With --static-models, name the adapter's base model there."
                               : "It obeyed, but the router still lists the adapter for it. "
                                 "With --static-models, leave the adapter out there.";
    } else if (is_as_wanted && is_routed == is_load) {
      engine.result = kUnchanged;
    }
  }

  http::Fetch request_to(const std::string& url, std::string_view prefix) const {
    const std::string path = fmt::format("{}/{}_lora_adapter", prefix, is_load ? "load" : "unload");
    http::Fetch fetch =
        access.request(url, path, is_load ? kLoadTimeout : kAnswerTimeout, call.cancellation);
    fetch.method = "POST";
    fetch.body = call.body;
    fetch.max_reply_bytes = kMaxEngineReplyBytes;
    fetch.headers.add("X-Request-Id", call.request_id);
    // vLLM refuses other types than JSON, which keeps a web page's form from loading weights.
    if (const auto type = call.head.find("content-type")) fetch.headers.add("Content-Type", *type);
    return fetch;
  }

  // A load in place asks for the files to be read again, which the card cannot show.
  bool is_wanted(const ServedModel* card) const {
    if (!is_load) return card == nullptr;
    return card != nullptr && !card->parent.empty() && body["lora_path"].equals(card->root) &&
           !body["load_inplace"].boolean().value_or(false);
  }

  // Gives whether the fleet now lists the adapter for that engine.
  Task<bool> record(const Engine& engine, std::vector<ServedModel> models, TimePoint asked_at) {
    const auto is_listed = co_await call.on_control_loop(
        [&fleet = fleet, &keeper = keeper, id = engine.id, models = std::move(models), asked_at,
         is_load = is_load, name = name] {
          keeper.on_models_listed(id, models, asked_at);
          // Its requests then get 404. With 503, clients would keep trying.
          if (!is_load) fleet.forget_adapter(name);
          const SharedSnapshot now = fleet.snapshot();
          const Member* member = now->find_engine(id);
          return member != nullptr && model_named(member->spec->models, name) != nullptr;
        });
    co_return is_listed.value_or(false);
  }

  const OperatorCall& call;
  Fleet& fleet;
  FleetKeeper& keeper;
  const EngineAccess access;
  const bool is_load;
  const JsonView& body;
  const std::string& name;
};

JsonArrayBuilder rows_of(const std::vector<EngineResult>& results) {
  JsonArrayBuilder rows;
  for (const EngineResult& each : results) {
    JsonObjectBuilder row;
    row.set("engine_id", each.member.engine->id).set("url", each.member.engine->url);
    rows.push(
        row.set("result", each.result).set("status", each.status).set("message", each.message));
  }
  return rows;
}

// An error that every engine gave is passed on, so that a program written for one vLLM sees it.
ApiError rollout_error(const std::vector<EngineResult>& results, size_t failed) {
  const EngineResult& first = results.front();
  const int status = first.status.value_or(0);
  if (status / 100 == 4 && status != 401 && status != 403 &&
      std::ranges::all_of(results,
                          [&](const EngineResult& each) { return each.status == status; })) {
    return openai_error(status, "invalid_request_error", first.message);
  }
  return openai_error(
      502, "server_error",
      fmt::format("The change failed on {} of {} engines.", failed, results.size()));
}

http::Response rollout_reply(const std::vector<EngineResult>& results, size_t changed,
                             size_t failed) {
  JsonObjectBuilder body;
  int status = 200;
  if (changed > 0 && failed == 0) {
    body.set("status", "success");
  } else {
    const ApiError error = rollout_error(results, failed);
    status = error.status;
    body.set("error", JsonValue(error.body)["error"]);
  }
  return {status, body.set("engines", rows_of(results)).take()};
}

}  // namespace

Task<http::Response> change_adapter(OperatorCall call, Fleet& fleet, FleetKeeper& keeper,
                                    AdapterChange change) {
  const auto body = JsonView::parse(call.body);
  const std::string name = body ? (*body)["lora_name"].string().value_or("") : "";
  if (name.empty() || name.size() > kMaxAdapterNameBytes) {
    co_return response_of(openai_error(
        400, "invalid_request_error",
        fmt::format("The body must be a JSON object with a lora_name of 1 to {} bytes.",
                    kMaxAdapterNameBytes)));
  }
  const bool is_load = change == AdapterChange::load;
  const SharedSnapshot before = fleet.snapshot();
  auto engines = engines_for_adapter(call, *before, name);
  if (!engines) co_return response_of(std::move(engines.error()));
  // Requests are routed by name alone, so they would be split between the two.
  if (is_load && is_name_of_other_weights(*before, *engines, name)) {
    co_return response_of(openai_error(
        409, "invalid_request_error",
        fmt::format("The name '{}' is taken by engines with another base model.", name)));
  }

  std::vector<EngineResult> results;
  for (Member& member : *engines) results.push_back({std::move(member)});
  const EngineAccess access{call.client, keeper.access().api_key, keeper.access().tls};
  AdapterRollout rollout{call, fleet, keeper, access, is_load, *body, name};
  TaskGroup calls;
  for (EngineResult& result : results) calls.spawn(rollout.apply(result));
  co_await calls.join();

  const size_t changed = std::ranges::count(results, kChanged, &EngineResult::result);
  const size_t failed = std::ranges::count(results, kFailed, &EngineResult::result);
  log::info("Adapter {} was {} {} of {} engines, and {} failed", json_string(name),
            is_load ? "loaded on" : "unloaded from", changed, results.size(), failed);
  co_return rollout_reply(results, changed, failed);
}

}  // namespace warmroute
