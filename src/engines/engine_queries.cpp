#include "engines/engine_queries.h"

#include <fmt/core.h>

#include <algorithm>

#include "lib/json/json_builder.h"
#include "lib/json/json_view.h"

namespace warmroute {
namespace {

constexpr size_t kMaxModelsPerEngine = 4096;

bool lacks_route(int status) { return status == 404 || status == 405 || status == 501; }

Result<std::string> body_unless_refused(http::IoResult<http::Fetched> reply) {
  if (!reply) return fail(std::move(reply.error().cause));
  int status = reply->head.status;
  if (status < 400) return std::move(reply->body);
  bool wants_key = status == 401 || status == 403;
  return fail(fmt::format("it answered {}{}", status, wants_key ? "; check VLLM_API_KEY" : ""));
}

// vLLM stamps `created` and the ids in `permission` anew on every call. Keeping them would make
// each refresh look like a change of the fleet.
std::string steady_card(JsonValue card) {
  JsonObjectBuilder steady;
  for (const auto& [key, value] : card.members()) {
    if (!key.equals("created") && !key.equals("permission")) steady.set(key, value);
  }
  return steady.take();
}

}  // namespace

http::Fetch EngineAccess::request(std::string_view engine_url, std::string_view path,
                                  Duration timeout, Cancellation& stop) const {
  while (engine_url.ends_with('/')) engine_url.remove_suffix(1);
  http::Fetch fetch;
  fetch.url.append(engine_url).append(path);
  fetch.headers.add_bearer(api_key);
  fetch.timeout = timeout;
  fetch.tls = tls;
  fetch.cancellation = &stop;
  return fetch;
}

Task<Result<std::string>> EngineAccess::body_of(http::Fetch fetch) const {
  co_return body_unless_refused(co_await client.fetch(std::move(fetch)));
}

Result<std::vector<ServedModel>> parse_model_list(std::string_view json) {
  auto list = JsonView::parse(json);
  if (!list || !(*list)["data"].is_array()) return fail("its reply is not a list of models");
  std::vector<ServedModel> models;
  for (JsonValue card : (*list)["data"].elements()) {
    std::string name = card["id"].string().value_or("");
    auto has_name = [&](const ServedModel& model) { return model.name == name; };
    if (name.empty() || std::any_of(models.begin(), models.end(), has_name)) continue;
    if (models.size() == kMaxModelsPerEngine) {
      return fail(fmt::format("it lists more than {} models", kMaxModelsPerEngine));
    }
    models.push_back({.name = std::move(name),
                      .root = card["root"].string().value_or(""),
                      .parent = card["parent"].string().value_or(""),
                      .card = steady_card(card),
                      .context_tokens = static_cast<uint32_t>(std::clamp<int64_t>(
                          card["max_model_len"].integer().value_or(0), 0, UINT32_MAX))});
  }
  return models;
}

Task<std::optional<std::string>> EngineProbe::get_object(std::string path) const {
  auto reply = co_await access.client.fetch(access.request(url, path, timeout, stop));
  if (reply && lacks_route(reply->head.status)) co_return "{}";
  const Result<std::string> body = body_unless_refused(std::move(reply));
  if (!body) co_return std::nullopt;
  const auto json = JsonView::parse(*body);
  co_return json ? std::string(json->root().raw()) : "{}";
}

Task<Result<std::optional<bool>>> fetch_is_sleeping(const EngineAccess& access, std::string url,
                                                    Duration timeout, Cancellation& stop) {
  auto reply = co_await access.client.fetch(access.request(url, "/is_sleeping", timeout, stop));
  if (reply && lacks_route(reply->head.status)) co_return std::nullopt;
  Result<std::string> body = body_unless_refused(std::move(reply));
  if (!body) co_return fail(std::move(body.error()));
  auto state = JsonView::parse(*body);
  co_return state ? (*state)["is_sleeping"].boolean() : std::nullopt;
}

}  // namespace warmroute
