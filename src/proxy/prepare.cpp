#include "proxy/prepare.h"

#include <algorithm>

#include "lib/base/once_a_minute.h"
#include "lib/base/text.h"
#include "lib/telemetry/log.h"
#include "proxy/call_observer.h"
#include "proxy/errors.h"
#include "proxy/response_id.h"
#include "proxy/usage_hider.h"

namespace warmroute {
namespace {

// The body has been decoded. The first is dropped only if the router sets it. Of the last two, one
// goes if the router has to read the reply, and the other if the handshake decides the rank.
constexpr std::string_view kDroppedHeaders[] = {
    kEnginePriorityHeader, kCredentialHeaders[0], kCredentialHeaders[1], kCredentialHeaders[2],
    "x-request-id",        "content-encoding",    "accept-encoding",     "x-data-parallel-rank"};

Prepared with_engine_headers(const Call& call, Leg leg, Stage stage, std::string_view engine_key,
                             bool sets_priority = false, bool sets_rank = false) {
  std::span<const std::string_view> dropped = kDroppedHeaders;
  if (!sets_priority) dropped = dropped.subspan(1);
  if (!sets_rank) dropped = dropped.first(dropped.size() - 1);
  if (!call.key && stage == Stage::whole) dropped = dropped.first(dropped.size() - 1);
  Prepared prepared{.leg = std::move(leg), .stage = stage, .dropped_headers = dropped};
  add_credentials(prepared.added_headers, call, engine_key);
  prepared.added_headers.add("X-Request-Id", call.id);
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
  decode_ = {};
  handshake_.reset();
}

bool Preparation::may_keep_decode_engine() const {
  const Target* target = call_.target_in(*call_.loop.routing());
  const Engine& engine = decode_.engine();
  return state_.on_trial == &engine ||
         (target != nullptr && target->model->candidates->in_slot(engine.slot) != nullptr &&
          engine.health.is_available());
}

Task<Result<Prepared, ApiError>> Preparation::prepare() {
  if (provider_ && call_.gateway != nullptr) {
    co_return fail(openai_error(503, "provider_unavailable",
                                "This model is an external provider's, and a gateway can be sent "
                                "only to engines. Call the router's own port."));
  }
  if (provider_) co_return for_provider();
  if (stage_ == Stage::decode && decode_ && may_keep_decode_engine())
    co_return for_engine(std::move(decode_), stage_);
  if (handoff_ == Handoff::transparent) stage_ = Stage::whole;
  if (stage_ != Stage::prefill) decode_ = {};
  auto plan = co_await placer_.place(call_, *request_, stage_, state_);
  if (!plan) co_return fail(std::move(plan.error()));
  reason_ = plan->reason;
  forwards_priority_ |= plan->forwards_priority;
  if (plan->prefill) {
    handoff_ = plan->handoff;
    decode_ = std::move(plan->answer);
    co_return begin_split(std::move(plan->prefill));
  }
  if (stage_ == Stage::prefill) co_return begin_split(std::move(plan->answer));
  co_return for_engine(std::move(plan->answer), stage_);
}

Result<Prepared, ApiError> Preparation::begin_split(Leg prefill) {
  const Engine& engine = prefill.engine();
  const auto traits = engine.traits();
  // The policies that always split take any engine for one that has vLLM's connectors.
  const Dialect& dialect = dialect_of(traits->can_split ? traits->kind : EngineKind::vllm);
  const KvConnector connector =
      handoff_ == Handoff::shared_cache ? KvConnector::shared_cache : settings_.connector;
  handshake_ = dialect.start_handshake({engine, prefill.rank(), connector, *request_});
  stage_ = Stage::whole;
  if (!handshake_) {
    static OnceAMinute warning;
    if (warning.is_due()) {
      log::warning(
          "{} cannot hand request {} over, because its bootstrap server or rank is unknown. Under "
          "Mooncake, check --kv-mooncake-port",
          engine.url, call_.id);
    }
    if (!traits->serves_whole_requests) return fail(role_unavailable(Stage::prefill));
    return for_engine(std::move(decode_), Stage::whole);
  }
  if (!handshake_->is_concurrent()) return for_engine(std::move(prefill), stage_ = Stage::prefill);
  Prepared both = for_engine(std::move(decode_), Stage::decode);
  both.prefill = std::make_unique<Prepared>(for_engine(std::move(prefill), Stage::prefill));
  return both;
}

void Preparation::finish_prefill(const Engine& engine, std::string_view reply) {
  stage_ = Stage::decode;
  if (handshake_->read_prefill_reply(reply)) return;
  log::warning(
      "{} gave no kv_transfer_params for request {}, so decode repeats the prefill. Check "
      "--kv-connector",
      engine.url, call_.id);
}

bool Preparation::has_alternative_to(const Engine& engine) const {
  const Target* target = call_.target_in(*call_.loop.routing());
  if (target == nullptr || target->provider) return false;
  const PolicySettings& policy = call_.loop.routing()->settings;
  const auto traits = engine.traits();
  const bool is_any_role_enough = stage_ == Stage::whole || handoff_ == Handoff::transparent;
  return std::ranges::any_of(*target->model->candidates, [&](const Candidate& other) {
    const auto& labels =
        stage_ == Stage::prefill ? policy.prefill_model_labels : policy.decode_model_labels;
    const bool fits = traits->serves_whole_requests
                          ? is_any_role_enough || std::ranges::count(labels, other.label) > 0
                          : other.role == traits->role;
    const EngineHealth& health = other.engine->health;
    return fits && other.engine.get() != &engine && health.is_available() && !health.is_frozen() &&
           std::ranges::count(state_.excluded, other.engine->serial) == 0;
  });
}

Splice& Preparation::add_body(Prepared& prepared) const {
  prepared.route = &request_->route();
  prepared.body_bytes = request_->body().size();
  prepared.has_side_effects = has_side_effects_;
  return prepared.body.emplace(*request_);
}

Prepared Preparation::for_engine(Leg leg, Stage stage) const {
  const Engine& engine = leg.engine();
  const Dialect& dialect = dialect_of(engine);
  const Instructions instructions = instructions_for(leg, stage);
  Prepared prepared = with_engine_headers(call_, std::move(leg), stage, settings_.engine_key,
                                          instructions.priority.has_value(),
                                          stage == Stage::prefill && handshake_->is_concurrent());
  prepared.reason = reason_;
  if (state_.facts && state_.facts->session_id) prepared.session = *state_.facts->session_id;
  if (stage != Stage::whole && handoff_ == Handoff::shared_cache && !call_.key &&
      !call_.head.find("authorization") &&
      !is_key_of_provider(*call_.loop.routing(), settings_.split_request_key)) {
    prepared.added_headers.add_bearer(settings_.split_request_key);
  }

  Splice& body = add_body(prepared);
  if (call_.model != request_->model()) body.set_model(call_.model);
  if (call_.key && call_.key->min_priority) bound_priority(body, *call_.key->min_priority);
  if (needs_usage_added(call_, *request_)) ask_for_usage(body, *request_);
  if (call_.asks_token_ids && !dialect.streams_token_ids()) body.erase("return_token_ids");
  dialect.instruct(engine, instructions, body, prepared.added_headers);
  if (stage == Stage::prefill) handshake_->edit_prefill(body);
  if (stage == Stage::decode) handshake_->edit_decode(body);
  return prepared;
}

Instructions Preparation::instructions_for(const Leg& leg, Stage stage) const {
  Instructions instructions{.priority = engine_priority(),
                            .body_priority = request_->priority("priority")};
  if (stage == Stage::prefill && handshake_->is_concurrent()) {
    instructions.rank = handshake_->prefill_rank();
  } else if (leg.rank() && !call_.head.find("x-data-parallel-rank")) {
    instructions.rank = leg.rank();
  }
  if (instructions.body_priority && call_.key && call_.key->min_priority)
    instructions.body_priority = std::max(instructions.body_priority, call_.key->min_priority);
  const RoutingTable& table = *call_.loop.routing();
  if (forwards_priority_) instructions.priority_field = table.settings.priority_field;
  if (request_->route().api == Api::responses && (call_.key || call_.route) &&
      !request_->field("request_id").is_string()) {
    instructions.response_id = make_response_id(call_.conversation, call_.key.get());
  }
  const Target* target = call_.target_in(table);
  if (target != nullptr && target->model != nullptr && !target->model->model.parent.empty()) {
    instructions.adapter = call_.model;
    instructions.base_model = target->model->model.parent;
  }
  return instructions;
}

std::optional<int64_t> Preparation::engine_priority() const {
  if (state_.facts && (forwards_priority_ || state_.facts->sends_priority))
    return state_.facts->priority;
  if (!call_.key || !call_.key->min_priority) return std::nullopt;
  const auto header = call_.head.find(kEnginePriorityHeader);
  if (!header) return std::nullopt;
  return std::max(parse_priority(*header).value_or(INT64_MIN), *call_.key->min_priority);
}

// An engine reads priorities itself, whatever the router's policy is.
void Preparation::bound_priority(Splice& body, int64_t most_urgent) const {
  auto bounded = [&](std::optional<int64_t> asked) {
    return std::to_string(std::max(asked.value_or(most_urgent), most_urgent));
  };
  for (std::string_view field : {std::string_view("priority"),
                                 std::string_view(call_.loop.routing()->settings.priority_field)}) {
    if (!request_->field(field).is_missing_or_null())
      body.set(field, bounded(request_->priority(field)));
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

http::Headers take_headers(const Call& call, Prepared& prepared, std::string_view server_url) {
  http::Headers headers = std::move(prepared.added_headers);
  if (!prepared.provider) headers.add_end_to_end(call.head, prepared.dropped_headers);
  if (call.observer != nullptr)
    call.observer->on_attempt(server_url, prepared.stage, prepared.reason, headers);
  return headers;
}

Prepared prepare_for_owner(const Call& call, Engine& engine, const ProxySettings& settings) {
  return with_engine_headers(call, Leg(engine), Stage::whole, settings.engine_key);
}

}  // namespace warmroute
