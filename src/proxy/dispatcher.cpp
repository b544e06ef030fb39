#include "proxy/dispatcher.h"

#include <algorithm>

#include "lib/telemetry/log.h"
#include "proxy/blame.h"
#include "proxy/errors.h"
#include "proxy/forwarder.h"
#include "proxy/owner_search.h"

namespace warmroute {
namespace {

using namespace std::chrono_literals;

// An engine that was called frozen gets this long to show that it works again.
constexpr Duration kTimeOnFrozenEngine = 3s;

bool is_served(const Target* target) {
  return target != nullptr && (target->provider || !target->model->candidates->empty());
}

// After a start or a reload, new engines need a moment to say what they serve.
Task<> wait_for_model(const Call& call) {
  for (;;) {
    const RoutingTable& table = *call.loop.routing();
    if (is_served(table.find(call.model)) || !table.fleet->awaiting_models ||
        Clock::now() >= table.fleet->models_due_by ||
        !co_await sleep_for(10ms, &call.cancellation)) {
      co_return;
    }
  }
}

// Null if that engine cannot take the call now.
std::shared_ptr<const Engine> find_engine(const Call& call, std::string_view engine_id) {
  const Target* target = call.loop.routing()->find(call.model);
  const Engine* engine = target != nullptr ? target->model->find_engine(engine_id) : nullptr;
  return engine != nullptr ? engine->shared_from_this() : nullptr;
}

void log_failure(const Call& call, const Provider* provider, const Outcome& outcome) {
  // A busy engine would flood the log, and the relay tells of a reply that breaks off.
  const bool has_failed =
      outcome.verdict == Verdict::engine_fault || outcome.symptom == Symptom::missing_model;
  if (!has_failed || (outcome.relayed && outcome.error)) return;
  log::warning("Request {} failed on {}: {}", call.id,
               provider != nullptr ? "provider " + provider->name : outcome.engine->url,
               describe_failure(outcome));
}

// Ends a call that no attempt has answered, with a server's own reply if there is one.
Task<Outcome> give_up(Forwarding& forwarding, Outcome last, std::optional<ApiError> error) {
  EarlyHead& out = forwarding.out;
  if (!error) {
    const HeldReply& held = *forwarding.held;
    const bool is_stream = opens_event_stream(held.status, held.headers);
    out.start_reply(held.status, held.headers,
                    is_stream ? std::nullopt : std::optional(held.body.size()));
    co_await out.finish(held.body);
    last.status = held.status;
    last.relayed = true;
  } else if (!out.is_open() || !last.error) {
    last.status = (co_await refuse(forwarding.call, out, std::move(*error))).status;
  } else if (forwarding.reports_breaks) {
    co_await out.write(break_event(forwarding.route.api, *last.error));
  }
  co_return last;
}

}  // namespace

// The attempts of one call.
class Dispatcher::Dispatch final : Ticker::Listener {
 public:
  Dispatch(Dispatcher& dispatcher, const Call& call, const Target& target, Request request,
           http::ReplyWriter& out, std::shared_ptr<const Engine> pinned, DispatchOptions options)
      : call_(call),
        traffic_(dispatcher.traffic_),
        provider_(target.provider),
        pool_(target.pool),
        model_traffic_(target.traffic),
        forwarding_{.call = call,
                    .route = request.route(),
                    .out = {out, request.route().api},
                    .settings = dispatcher.settings_,
                    .response_owners = dispatcher.response_owners_,
                    .model_traffic = model_traffic_.get(),
                    .streaming = request.streaming(),
                    .reports_breaks = options.reports_breaks,
                    .on_commit = [this](const Outcome& so_far) { commit(so_far); }},
        preparation_(dispatcher.placer_, dispatcher.settings_, call, std::move(request)),
        retries_({.after_faults = provider_ ? static_cast<uint32_t>(provider_->max_retries)
                                            : dispatcher.settings_.failover_attempts,
                  .is_pinned = pinned != nullptr,
                  .has_side_effects = preparation_.has_side_effects(),
                  .is_for_provider = provider_ != nullptr},
                 pool_ ? &pool_->retry_budget : nullptr) {
    forwarding_.may_retry = retries_.is_movable();
    placement_.pinned = std::move(pinned);
    placement_.excluded.assign(options.avoided_engines.begin(), options.avoided_engines.end());
    // The front end of a sick engine may still tokenize, so such a request would prove nothing.
    placement_.may_be_trial =
        retries_.is_movable() && placement_.excluded.empty() && forwarding_.route.runs_model();
    call.loop.ticker().add(*this);
  }

  // Adds what is true of the whole call to the result of try_servers().
  Outcome conclude(Outcome outcome) const {
    if (forwarding_.out.is_open()) outcome.status = 200;
    outcome.model_is_known = true;
    outcome.policy = placement_.policy;
    return outcome;
  }

  Task<Outcome> try_servers() {
    auto prepared = co_await preparation_.prepare();
    if (prepared && !provider_) {
      traffic_.router_delay_s().observe(to_seconds(Clock::now() - call_.received_at));
    }
    if (placement_.on_trial != nullptr) traffic_.trials.add();
    while (prepared) {
      const Stage stage = prepared->stage;
      attempt_.emplace(call_.cancellation, prepared->leg ? &prepared->leg.engine() : nullptr);
      Outcome outcome = co_await forward(forwarding_, std::move(*prepared), attempt_->cancellation);
      attempt_.reset();
      const TimePoint now = Clock::now();
      log_failure(call_, provider_.get(), outcome);
      if (forwarding_.route.runs_model() || outcome.error) blame_.on_end(outcome, now);
      if (outcome.relayed) {
        settle_blame(now);
        co_return outcome;
      }
      if (outcome.succeeded()) {
        preparation_.finish_prefill(*outcome.engine, std::exchange(forwarding_.held, {})->body);
        prepared = co_await preparation_.prepare();
        continue;
      }

      const auto ruling =
          call_.cancellation.cancelled()
              ? RetryPolicy::Ruling::not_allowed
              : retries_.after(outcome, outcome.engine.get() == placement_.on_trial, now);
      if (ruling == RetryPolicy::Ruling::retry) {
        if (outcome.engine) placement_.excluded.push_back(outcome.engine->serial);
        prepared = co_await preparation_.prepare();
        if (prepared) {
          traffic_.retries.add();
          continue;
        }
      } else if (ruling == RetryPolicy::Ruling::over_budget) {
        // Retries are failing everywhere, so this engine is no worse than the others.
        traffic_.retries_over_budget.add();
        blame_.clear_suspects(now);
      }
      settle_blame(now);
      co_return co_await give_up(forwarding_, outcome, own_error(stage, outcome));
    }
    co_return co_await refuse(call_, forwarding_.out, std::move(prepared.error()));
  }

 private:
  // Nothing if the client should get the held reply as it is.
  std::optional<ApiError> own_error(Stage stage, const Outcome& last) const {
    const std::optional<HeldReply>& held = forwarding_.held;
    if (!held || last.has_fault(http::Fault::cancelled)) {
      if (provider_) return provider_error(provider_->name, *last.error);
      return stage == Stage::whole
                 ? transport_error(forwarding_.route, *last.error)
                 : leg_transport_error(stage, preparation_.handoff(), *last.error);
    }
    if (stage == Stage::whole || (stage == Stage::decode && held->status < 400))
      return std::nullopt;
    return leg_status_error(stage, preparation_.handoff(), held->status < 400 ? 502 : held->status,
                            held->body);
  }

  void commit(const Outcome& so_far) {
    preparation_.release();
    attempt_->engine = nullptr;
    if (so_far.engine && so_far.has_output && forwarding_.route.runs_model()) {
      blame_.on_output(*so_far.engine, so_far.started_at, Clock::now());
    }
  }

  void settle_blame(TimePoint now) {
    if (!blame_.has_suspects()) return;
    const Target* target = call_.loop.routing()->find(call_.model);
    if (target != nullptr) blame_.settle(*target->model, now);
  }

  // An attempt is given up only when another engine can take it. So mistaking a slow engine for a
  // frozen one costs time, and never an answer.
  void on_tick(TimePoint now) override {
    const Engine* engine = attempt_ ? attempt_->engine : nullptr;
    if (engine == nullptr || !engine->health.is_frozen() || !retries_.may_leave_frozen_engine())
      return;
    if (attempt_->frozen_from_start && now - attempt_->started_at < kTimeOnFrozenEngine) return;
    if (preparation_.has_alternative_to(*engine)) attempt_->cancellation.cancel();
  }

  struct OpenAttempt {
    OpenAttempt(Cancellation& parent, const Engine* server)
        : cancellation(&parent),
          engine(server),
          frozen_from_start(server != nullptr && server->health.is_frozen()),
          started_at(frozen_from_start ? Clock::now() : TimePoint()) {}

    Cancellation cancellation;
    const Engine* engine;  // null once the attempt cannot be moved
    bool frozen_from_start;
    TimePoint started_at;  // only if frozen from the start
  };

  const Call& call_;
  Traffic& traffic_;
  const std::shared_ptr<const Provider> provider_;
  const std::shared_ptr<Pool> pool_;
  const std::shared_ptr<ModelTraffic> model_traffic_;
  Forwarding forwarding_;
  Preparation preparation_;
  PlacementState& placement_ = preparation_.state();
  RetryPolicy retries_;
  Blame blame_;
  std::optional<OpenAttempt> attempt_;
};

Task<Outcome> Dispatcher::dispatch(const Call& call, Request request, http::ReplyWriter& out,
                                   DispatchOptions options) {
  const Target* target = call.loop.routing()->find(call.model);
  if (!is_served(target)) {
    co_await wait_for_model(call);
    target = call.loop.routing()->find(call.model);
  }
  if (options.is_counted) {
    const bool has_series = target != nullptr && target->traffic;
    has_series ? target->traffic->incoming.add() : traffic_.count_unknown_model(call.model);
  }
  const bool is_for_fleet = target != nullptr && !target->provider;
  const bool names_engine = is_for_fleet && !call.pinned_engine.empty();
  std::shared_ptr<const Engine> pinned =
      names_engine ? find_engine(call, call.pinned_engine) : nullptr;
  if (is_for_fleet && !names_engine && request.route().api == Api::responses) {
    pinned = co_await owner_of_previous(call, request);
    target = call.loop.routing()->find(call.model);
  }
  if (target == nullptr || (names_engine && !pinned)) {
    Outcome refusal = co_await refuse(
        call, out,
        target != nullptr
            ? model_unavailable(call.model)
            : no_such_model(*call.loop.routing()->fleet, request.route(), call.model));
    refusal.model_is_known = names_engine;
    co_return refusal;
  }
  Dispatch dispatch(*this, call, *target, std::move(request), out, std::move(pinned), options);
  co_return dispatch.conclude(co_await dispatch.try_servers());
}

// If the owner is gone, any engine can say that the response is.
Task<std::shared_ptr<const Engine>> Dispatcher::owner_of_previous(const Call& call,
                                                                  const Request& request) {
  const JsonValue previous = request.field("previous_response_id");
  if (!previous.is_string()) co_return nullptr;
  co_return find_engine(
      call, co_await find_owner(response_owners_, previous.escaped(), call, settings_.engine_key));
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
  const ApiRoute& route = *find_route("/v1/responses");
  Forwarding forwarding{call, route, {out, route.api}, settings_, response_owners_};
  Outcome outcome = co_await forward(forwarding, prepare_for_owner(call, *owner->engine, settings_),
                                     call.cancellation);
  log_failure(call, nullptr, outcome);
  if (outcome.error) Blame().on_end(outcome, Clock::now());
  if (outcome.relayed) co_return outcome;
  co_return co_await give_up(
      forwarding, outcome,
      outcome.error ? std::optional(transport_error(route, *outcome.error)) : std::nullopt);
}

}  // namespace warmroute
