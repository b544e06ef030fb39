#include "proxy/dispatcher.h"

#include "lib/telemetry/log.h"
#include "proxy/errors.h"
#include "proxy/owner_search.h"

namespace warmroute {
namespace {

using http::Fault;

// Bounds the time that one request spends on a fleet that is all down.
constexpr size_t kMaxFailedEngines = 32;

// Null if that engine cannot take the call now.
std::shared_ptr<const Engine> find_candidate(const Call& call, std::string_view engine_id) {
  const Target* target = call.loop.routing()->find(call.model);
  if (target == nullptr || target->model == nullptr) return nullptr;
  for (const Candidate& candidate : *target->model->candidates) {
    if (candidate.engine->id == engine_id) return candidate.engine;
  }
  return nullptr;
}

// The client gets the router's error, and the outcome still tells how the last attempt ended.
Task<Outcome> give_up(const Forwarding& forwarding, Outcome last, ApiError error) {
  last.status = (co_await refuse(forwarding.call, forwarding.out, std::move(error))).status;
  co_return last;
}

}  // namespace

Task<Outcome> Dispatcher::dispatch(const Call& call, Request request, http::ReplyWriter& out,
                                   DispatchOptions options) {
  const ApiRoute& route = request.route();
  const Target* target = call.loop.routing()->find(call.model);
  const std::shared_ptr<ModelTraffic> traffic = target != nullptr ? target->traffic : nullptr;
  if (options.is_counted)
    traffic ? traffic->incoming.add() : traffic_.count_unknown_model(call.model);
  if (target == nullptr) {
    co_return co_await refuse(call, out,
                              no_such_model(*call.loop.routing()->fleet, route, call.model));
  }

  std::shared_ptr<const Engine> pinned;
  const bool names_engine = !target->provider && !call.pinned_engine.empty();
  if (names_engine) {
    pinned = find_candidate(call, call.pinned_engine);
  } else if (!target->provider && route.api == Api::responses) {
    // If the owner is gone, any engine can say that the response is.
    if (JsonValue previous = request.field("previous_response_id"); previous.is_string()) {
      pinned = find_candidate(call, co_await find_owner(response_owners_, previous.escaped(), call,
                                                        settings_.engine_key));
    }
  }
  Forwarding forwarding{call,
                        route,
                        out,
                        settings_,
                        response_owners_,
                        traffic.get(),
                        request.streaming(),
                        options.reports_breaks};
  Preparation preparation(placer_, settings_, call, std::move(request));
  PlacementState& state = preparation.state();
  state.pinned = std::move(pinned);
  state.excluded.assign(options.avoided_engines.begin(), options.avoided_engines.end());
  forwarding.on_commit = [&] { preparation.release(); };

  Outcome outcome =
      co_await (names_engine && !state.pinned ? refuse(call, out, model_unavailable(call.model))
                                              : run(forwarding, preparation));
  outcome.model_is_known = true;
  outcome.policy = state.policy;
  co_return outcome;
}

Task<Outcome> Dispatcher::run(Forwarding& forwarding, Preparation& preparation) {
  const Call& call = forwarding.call;
  std::vector<uint64_t>& excluded = preparation.state().excluded;
  auto prepared = co_await preparation.prepare();
  if (!prepared) co_return co_await refuse(call, forwarding.out, std::move(prepared.error()));
  const std::shared_ptr<const Provider> provider = prepared->provider;
  if (!provider) traffic_.router_delay_s().observe(to_seconds(Clock::now() - call.received_at));

  for (int64_t retries_left = provider ? provider->max_retries : settings_.failover_attempts;;) {
    const Stage stage = prepared->stage;
    Outcome outcome = co_await forward(forwarding, std::move(*prepared));
    report(call, provider.get(), outcome);
    if (outcome.relayed) co_return outcome;
    if (outcome.succeeded()) {
      preparation.finish_prefill(*outcome.engine, forwarding.held_body);
      prepared = co_await preparation.prepare();
      if (!prepared) co_return co_await refuse(call, forwarding.out, std::move(prepared.error()));
      continue;
    }
    if (!outcome.error) {
      co_return co_await give_up(
          forwarding, outcome,
          leg_status_error(stage, preparation.handoff(), outcome.status, forwarding.held_body));
    }

    const http::Error& error = *outcome.error;
    if (outcome.engine) excluded.push_back(outcome.engine->serial);
    // If nothing was sent, trying elsewhere cannot run the request twice.
    const bool is_free = !provider && error.fault == Fault::unreachable;
    if (outcome.verdict == Verdict::engine_fault && excluded.size() < kMaxFailedEngines &&
        (provider || outcome.status == 0 || stage != Stage::whole) &&
        (is_free || retries_left-- > 0)) {
      prepared = co_await preparation.prepare();
      if (prepared) continue;
    }
    co_return co_await give_up(forwarding, outcome,
                               provider ? provider_error(provider->name, error)
                               : stage == Stage::whole
                                   ? transport_error(forwarding.route, error)
                                   : leg_transport_error(stage, preparation.handoff(), error));
  }
}

void Dispatcher::report(const Call& call, const Provider* provider, const Outcome& outcome) {
  if (outcome.engine && outcome.status != 0) report_health_(*outcome.engine, true);
  if (!outcome.error || outcome.has_fault(Fault::cancelled)) return;
  if (!outcome.relayed) {
    log::warning("Request {} failed on {}: {}", call.id,
                 provider != nullptr ? "provider " + provider->name : outcome.engine->url,
                 outcome.error->cause);
  }
  if (outcome.engine &&
      (outcome.has_fault(Fault::unreachable) || outcome.has_fault(Fault::disconnected))) {
    report_health_(*outcome.engine, false);
  }
}

Task<Outcome> Dispatcher::dispatch_to_owner(const Call& call, std::string_view response_id,
                                            http::ReplyWriter& out) {
  const std::string owner_id =
      co_await find_owner(response_owners_, response_id, call, settings_.engine_key);
  const Member* owner = call.loop.routing()->fleet->find_engine(owner_id);
  if (owner == nullptr) {
    co_return co_await refuse(
        call, out,
        openai_error(404, "invalid_request_error",
                     "Response with id '" + std::string(response_id) + "' not found."));
  }
  Forwarding forwarding{call, *find_route("/v1/responses"), out, settings_, response_owners_};
  Outcome outcome =
      co_await forward(forwarding, prepare_for_owner(call, *owner->engine, settings_));
  report(call, nullptr, outcome);
  if (outcome.relayed) co_return outcome;
  co_return co_await give_up(forwarding, outcome,
                             transport_error(forwarding.route, *outcome.error));
}

}  // namespace warmroute
