#include "proxy/prepare.h"

#include <algorithm>

#include "lib/base/text.h"
#include "lib/telemetry/log.h"
#include "proxy/leg_body.h"
#include "proxy/response_id.h"
#include "proxy/usage_hider.h"

namespace warmroute {
namespace {

constexpr std::string_view kEnginePriorityHeader = "x-vllm-priority";
// The body has been decoded. The first is dropped only if the router sets it, and the last only if
// the router has to read the reply.
constexpr std::string_view kDroppedHeaders[] = {
    kEnginePriorityHeader, kCredentialHeaders[0], kCredentialHeaders[1], kCredentialHeaders[2],
    "x-request-id",        "content-encoding",    "accept-encoding"};

Prepared with_engine_headers(const Call& call, Leg leg, Stage stage, std::string_view engine_key,
                             std::optional<int64_t> priority = std::nullopt) {
  std::span<const std::string_view> dropped = kDroppedHeaders;
  if (!priority) dropped = dropped.subspan(1);
  if (!call.key && stage == Stage::whole) dropped = dropped.first(dropped.size() - 1);
  Prepared prepared{.leg = std::move(leg), .stage = stage, .dropped_headers = dropped};
  if (priority) prepared.added_headers.add(kEnginePriorityHeader, std::to_string(*priority));
  add_credentials(prepared.added_headers, call, engine_key);
  prepared.added_headers.add("X-Request-Id", call.id);
  if (const auto rank = prepared.leg.rank(); rank && !call.head.find("x-data-parallel-rank")) {
    prepared.added_headers.add("X-data-parallel-rank", std::to_string(*rank));
  }
  return prepared;
}

// A background response runs on without its client, and the engine itself calls any tool that is
// not the client's.
bool may_act(const Request& request) {
  if (request.route().api != Api::responses) return false;
  for (JsonValue tool : request.field("tools").elements()) {
    const JsonValue type = tool["type"];
    if (!type.equals("function") && !type.equals("custom") && !type.equals("namespace"))
      return true;
  }
  const JsonValue background = request.field("background");
  return !background.is_missing_or_null() && background.boolean() != false;
}

// Providers and split requests take their keys from the same variable by default.
bool is_key_of_provider(const RoutingTable& table, std::string_view key) {
  return std::ranges::any_of(table.providers, [&](const auto& provider) {
    return provider->headers.text().find(key) != std::string_view::npos;
  });
}

}  // namespace

Preparation::Preparation(Placer& placer, const ProxySettings& settings, const Call& call,
                         Request request)
    : placer_(placer),
      settings_(settings),
      call_(call),
      request_(std::move(request)),
      has_side_effects_(may_act(*request_)) {}

void Preparation::turn_to(std::shared_ptr<const Provider> provider) {
  provider_ = std::move(provider);
  state_ = {};
  stage_ = Stage::whole;
  has_plan_ = false;
  decode_ = {};
  transfer_params_.reset();
}

Task<Result<Prepared, ApiError>> Preparation::prepare() {
  if (provider_) co_return for_provider();
  if (stage_ == Stage::decode && decode_) {
    const Target* target = call_.target_in(*call_.loop.routing());
    Leg leg = std::move(decode_);
    const bool is_on_trial = state_.on_trial == &leg.engine();
    if (is_on_trial) co_return for_engine(std::move(leg));
    if (target != nullptr && target->model->candidates->in_slot(leg.engine().slot) != nullptr &&
        leg.engine().health.is_available()) {
      co_return for_engine(std::move(leg));
    }
  }
  auto plan = co_await placer_.place(call_, *request_, stage_, state_);
  if (!plan) co_return fail(std::move(plan.error()));
  reason_ = plan->reason;
  if (!std::exchange(has_plan_, true)) {
    handoff_ = plan->handoff;
    forwards_priority_ = plan->forwards_priority;
  }
  if (!plan->prefill) co_return for_engine(std::move(plan->answer));
  stage_ = Stage::prefill;
  decode_ = std::move(plan->answer);
  co_return for_engine(std::move(plan->prefill));
}

void Preparation::finish_prefill(const Engine& engine, std::string_view reply) {
  stage_ = Stage::decode;
  if (handoff_ != Handoff::kv_transfer_params) return;
  transfer_params_ = transfer_params(reply, engine.address.host);
  if (!transfer_params_) {
    log::warning("{} gave no kv_transfer_params for request {}, so decode repeats the prefill",
                 engine.url, call_.id);
  }
}

bool Preparation::has_alternative_to(const Engine& engine) const {
  const Target* target = call_.target_in(*call_.loop.routing());
  if (target == nullptr || target->provider) return false;
  const PolicySettings& policy = call_.loop.routing()->settings;
  return std::ranges::any_of(*target->model->candidates, [&](const Candidate& other) {
    const auto& labels =
        stage_ == Stage::prefill ? policy.prefill_model_labels : policy.decode_model_labels;
    const EngineHealth& health = other.engine->health;
    return other.engine.get() != &engine && health.is_available() && !health.is_frozen() &&
           std::ranges::count(state_.excluded, other.engine->serial) == 0 &&
           (stage_ == Stage::whole || std::ranges::count(labels, other.label) > 0);
  });
}

Splice& Preparation::add_body(Prepared& prepared) const {
  prepared.route = &request_->route();
  prepared.body_bytes = request_->body().size();
  prepared.has_side_effects = has_side_effects_;
  return prepared.body.emplace(*request_);
}

Prepared Preparation::for_engine(Leg leg) const {
  Prepared prepared =
      with_engine_headers(call_, std::move(leg), stage_, settings_.engine_key, engine_priority());
  prepared.reason = reason_;
  if (state_.facts && state_.facts->session_id) prepared.session = *state_.facts->session_id;
  if (stage_ != Stage::whole && handoff_ == Handoff::shared_cache && !call_.key &&
      !call_.head.find("authorization") &&
      !is_key_of_provider(*call_.loop.routing(), settings_.split_request_key)) {
    prepared.added_headers.add_bearer(settings_.split_request_key);
  }

  Splice& body = add_body(prepared);
  if (call_.model != request_->model()) body.set_model(call_.model);
  if (call_.key && call_.key->min_priority) bound_priority(prepared, *call_.key->min_priority);
  if (call_.key && streams_without_usage(*request_)) ask_for_usage(body, *request_);
  if (request_->route().api == Api::responses && (call_.key || call_.route) &&
      !request_->field("request_id").is_string()) {
    body.set("request_id", json_string(make_response_id(call_.conversation, call_.key.get())));
  }
  if (forwards_priority_) {
    body.set(call_.loop.routing()->settings.priority_field, std::to_string(state_.facts->priority));
  }
  if (stage_ == Stage::prefill) limit_to_prefill(body, *request_, handoff_);
  if (stage_ == Stage::decode && transfer_params_)
    body.set("kv_transfer_params", *transfer_params_);
  return prepared;
}

// vLLM reads this header on every API, and prefers it to the body's member.
std::optional<int64_t> Preparation::engine_priority() const {
  if (state_.facts && (forwards_priority_ || state_.facts->sends_priority))
    return state_.facts->priority;
  if (!call_.key || !call_.key->min_priority) return std::nullopt;
  const auto header = call_.head.find(kEnginePriorityHeader);
  if (!header) return std::nullopt;
  return std::max(parse_priority(*header).value_or(INT64_MIN), *call_.key->min_priority);
}

// An engine reads priorities itself, whatever the router's policy is.
void Preparation::bound_priority(Prepared& prepared, int64_t most_urgent) const {
  auto bounded = [&](std::optional<int64_t> asked) {
    return std::to_string(std::max(asked.value_or(most_urgent), most_urgent));
  };
  for (std::string_view field : {std::string_view("priority"),
                                 std::string_view(call_.loop.routing()->settings.priority_field)}) {
    if (!request_->field(field).is_missing_or_null())
      prepared.body->set(field, bounded(request_->priority(field)));
  }
}

Prepared Preparation::for_provider() const {
  Prepared prepared{.provider = provider_, .reason = "provider"};
  http::Headers& headers = prepared.added_headers = prepared.provider->headers;
  if (request_->route().body == BodyKind::multipart) {
    headers.remove("content-type")
        .add("Content-Type", call_.head.find("content-type").value_or(""));
  } else if (!headers.find("content-type")) {
    headers.add("Content-Type", "application/json");
  }

  Splice& body = add_body(prepared);
  // Even with no alias: if a body names two models, a provider might read the forbidden one.
  body.set_model(call_.model);
  // These are the router's own, and OpenAI refuses a member that it does not know.
  body.erase("skip_cache");
  body.erase("cache_similarity_threshold");
  // Resuming adds this for the engines that a route tries first.
  if (call_.route) body.erase("return_token_ids");
  return prepared;
}

Prepared prepare_for_owner(const Call& call, Engine& engine, const ProxySettings& settings) {
  return with_engine_headers(call, Leg(engine), Stage::whole, settings.engine_key);
}

}  // namespace warmroute
