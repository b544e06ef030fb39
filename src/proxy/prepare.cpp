#include "proxy/prepare.h"

#include <algorithm>

#include "lib/telemetry/log.h"
#include "proxy/leg_body.h"

namespace warmroute {
namespace {

// The body has been decoded. The last is dropped only if the router itself reads the reply.
constexpr std::string_view kDroppedHeaders[] = {kCredentialHeaders[0], kCredentialHeaders[1],
                                                kCredentialHeaders[2], "x-request-id",
                                                "content-encoding",    "accept-encoding"};

Prepared with_engine_headers(const Call& call, Leg leg, Stage stage, std::string_view engine_key) {
  Prepared prepared{.leg = std::move(leg), .stage = stage, .dropped_headers = kDroppedHeaders};
  if (stage == Stage::whole) {
    prepared.dropped_headers = prepared.dropped_headers.first(std::size(kDroppedHeaders) - 1);
  }
  add_credentials(prepared.added_headers, call, engine_key);
  prepared.added_headers.add("X-Request-Id", call.id);
  if (const auto rank = prepared.leg.rank(); rank && !call.head.find("x-data-parallel-rank")) {
    prepared.added_headers.add("X-data-parallel-rank", std::to_string(*rank));
  }
  return prepared;
}

}  // namespace

Task<Result<Prepared, ApiError>> Preparation::prepare() {
  const Target* target = call_.loop.routing()->find(call_.model);
  if (target != nullptr && target->provider) co_return for_provider(target->provider);
  if (stage_ == Stage::decode && decode_) {
    Leg leg = std::move(decode_);
    if (target != nullptr && target->model->candidates->in_slot(leg.engine().slot) != nullptr) {
      co_return for_engine(std::move(leg));
    }
  }
  auto plan = co_await placer_.place(call_, *request_, stage_, state_);
  if (!plan) {
    Engine* engine =
        has_plan_ && stage_ == Stage::whole && !state_.pinned ? untried_ejected_engine() : nullptr;
    if (engine == nullptr) co_return fail(std::move(plan.error()));
    co_return for_engine(Leg(*engine));
  }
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

// When every engine in service has failed, one that was ejected may be back already.
Engine* Preparation::untried_ejected_engine() const {
  for (const Member& member : call_.loop.routing()->fleet->members) {
    if (member.ejected && !member.asleep &&
        std::ranges::count(member.spec->models, call_.model, &ServedModel::name) > 0 &&
        std::ranges::count(state_.excluded, member.engine->serial) == 0) {
      return member.engine.get();
    }
  }
  return nullptr;
}

Prepared Preparation::for_engine(Leg leg) const {
  Prepared prepared = with_engine_headers(call_, std::move(leg), stage_, settings_.engine_key);
  prepared.reason = reason_;
  if (state_.facts && state_.facts->session_id) prepared.session = *state_.facts->session_id;
  if (stage_ != Stage::whole && handoff_ == Handoff::shared_cache && !call_.key &&
      !call_.head.find("authorization")) {
    prepared.added_headers.add_bearer(settings_.split_request_key);
  }

  Splice& body = prepared.body.emplace(*request_);
  if (call_.model != request_->model()) body.set_model(call_.model);
  if (forwards_priority_) {
    body.set(call_.loop.routing()->settings.priority_field, std::to_string(state_.facts->priority));
  }
  if (stage_ == Stage::prefill) limit_to_prefill(body, *request_, handoff_);
  if (stage_ == Stage::decode && transfer_params_)
    body.set("kv_transfer_params", *transfer_params_);
  return prepared;
}

Prepared Preparation::for_provider(std::shared_ptr<const Provider> provider) const {
  Prepared prepared{.provider = std::move(provider), .reason = "provider"};
  http::Headers& headers = prepared.added_headers = prepared.provider->headers;
  if (request_->route().body == BodyKind::multipart) {
    headers.remove("content-type")
        .add("Content-Type", call_.head.find("content-type").value_or(""));
  } else if (!headers.find("content-type")) {
    headers.add("Content-Type", "application/json");
  }

  Splice& body = prepared.body.emplace(*request_);
  // Even with no alias: if a body names two models, a provider might read the forbidden one.
  body.set_model(call_.model);
  // These are the router's own, and OpenAI refuses a member that it does not know.
  body.erase("skip_cache");
  body.erase("cache_similarity_threshold");
  return prepared;
}

Prepared prepare_for_owner(const Call& call, Engine& engine, const ProxySettings& settings) {
  return with_engine_headers(call, Leg(engine), Stage::whole, settings.engine_key);
}

}  // namespace warmroute
