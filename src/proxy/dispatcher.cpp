#include "proxy/dispatcher.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>

#include "lib/telemetry/log.h"
#include "proxy/aim.h"
#include "proxy/blame.h"
#include "proxy/cached_tokens_editor.h"
#include "proxy/concurrent_legs.h"
#include "proxy/errors.h"
#include "proxy/fallbacks.h"
#include "proxy/forwarder.h"
#include "proxy/open_attempt.h"
#include "proxy/owner_search.h"
#include "proxy/response_id.h"
#include "proxy/usage_hider.h"

namespace warmroute {
namespace {

using namespace std::chrono_literals;

bool is_served(const Target* target) {
  return target != nullptr && (target->provider || !target->model->candidates->empty());
}

// After a start or a reload, new engines need a moment to say what they serve.
Task<> wait_for_model(const Call& call) {
  for (;;) {
    const RoutingTable& table = *call.loop.routing();
    if (is_served(call.target_in(table)) || !table.fleet->awaiting_models ||
        Clock::now() >= table.fleet->models_due_by ||
        !co_await sleep_for(10ms, &call.cancellation)) {
      co_return;
    }
  }
}

// Null if that engine cannot take the target's requests now.
std::shared_ptr<const Engine> find_engine(const Target* target, std::string_view engine_id) {
  const Engine* engine =
      target != nullptr && !target->provider ? target->model->find_engine(engine_id) : nullptr;
  return engine != nullptr ? engine->shared_from_this() : nullptr;
}

ApiError no_such_response(std::string_view id) {
  return openai_error(404, "invalid_request_error",
                      "Response with id '" + std::string(id) + "' not found.");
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
Task<> give_up(Forwarding& forwarding, Outcome& last, std::optional<ApiError>& error) {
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
    Outcome refusal = co_await refuse(forwarding.call, out, std::move(*error));
    last.status = refusal.status;
    if (last.started_at == TimePoint()) last = std::move(refusal);
  } else if (forwarding.reports_breaks) {
    co_await out.write(break_event(forwarding.route.api, *last.error));
  }
}

}  // namespace

// The attempts of one call.
class Dispatcher::Dispatch final : Ticker::Listener {
 public:
  Dispatch(Dispatcher& dispatcher, const Call& call, Request request, http::ReplyWriter& out,
           const DispatchOptions& options)
      : dispatcher_(dispatcher),
        options_(options),
        routed_call_(call.route ? std::make_unique<Call>(call) : nullptr),
        call_(routed_call_ ? *routed_call_ : call),
        usage_hider_(needs_usage_added(call, request) ? std::make_unique<UsageHider>(out)
                                                      : nullptr),
        forwarding_{.call = call_,
                    .route = request.route(),
                    .out = {usage_hider_ ? *usage_hider_ : out, request.route().api},
                    .settings = dispatcher.settings_,
                    .response_owners = dispatcher.response_owners_,
                    .streaming = request.streaming(),
                    .reports_breaks = options.reports_breaks,
                    .on_commit = [this](const Outcome& so_far) { commit(so_far); }},
        preparation_(dispatcher.placer_, dispatcher.settings_, call_, std::move(request)) {
    call.loop.ticker().add(*this);
  }

  // Finds the engine that the call is tied to, if any, and turns the call to its target. Gives
  // the reason if the call cannot go there.
  Task<std::optional<ApiError>> find_pinned_engine() {
    const Request& request = preparation_.request();
    std::string engine_id = call_.pinned_engine;
    std::string previous;
    if (request.route().api == Api::responses) {
      previous = request.string_field("previous_response_id").value_or("");
      // A response that is given another's id would replace it.
      for (const std::string& id : {previous, request.string_field("request_id").value_or("")}) {
        if (access_to_response(id, call_.key.get()) == ResponseAccess::foreign)
          co_return no_such_response(id);
      }
    }
    const Target* own = call_.target_in(*call_.loop.routing());
    if (own == nullptr || (own->provider && !call_.route)) co_return std::nullopt;
    if (engine_id.empty() && !previous.empty()) {
      engine_id = co_await find_owner(dispatcher_.response_owners_, previous, call_,
                                      dispatcher_.settings_.engine_key);
    }

    auto holds_engine = [&](const Target* target) {
      return (pinned_ = find_engine(target, engine_id)) != nullptr;
    };
    auto is_provider = [](const Target* target) { return target != nullptr && target->provider; };
    if (!engine_id.empty() && turn_to_first(holds_engine)) co_return std::nullopt;
    if (!call_.pinned_engine.empty()) co_return model_unavailable(call_.model);
    // The router named every response that an engine made for a route. If the owner of one is gone,
    // any engine can say that the response is.
    if (!previous.empty() && !conversation_of_response(previous)) turn_to_first(is_provider);
    co_return std::nullopt;
  }

  Task<Outcome> run() {
    if (!is_served(call_.target_in(*call_.loop.routing()))) co_await wait_for_model(call_);
    TargetResult result;
    if (!call_.pinned_engine.empty() || forwarding_.route.api == Api::responses)
      result.error = co_await find_pinned_engine();
    const bool is_allowed = !result.error;
    if (call_.route && !pinned_)
      fallbacks_ = std::make_unique<Fallbacks>(call_, options_.keeps_model);

    do {
      const Target* target = call_.target_in(*call_.loop.routing());
      count_incoming(target);
      if (!is_allowed) break;
      if (target == nullptr) result = {.error = unknown_model()};
      for (int restarts = 0; target != nullptr && restarts <= kMostRestarts; ++restarts) {
        begin(*target);
        co_await try_servers(result);
        target =
            may_wait_for_restart(result.outcome) ? call_.target_in(*call_.loop.routing()) : nullptr;
      }
    } while (!result.outcome.relayed && fall_back(result));

    Outcome& outcome = result.outcome;
    if (!outcome.relayed) co_await give_up(forwarding_, outcome, result.error);
    if (forwarding_.out.is_open()) outcome.status = 200;
    outcome.model_is_known = model_is_known_;
    outcome.policy = placement_.policy;
    outcome.target = call_.target;
    co_return std::move(outcome);
  }

 private:
  // Whether the call's target fits, or else another of its route, to which the call then turns.
  bool turn_to_first(const auto& fits) {
    const RoutingTable& table = *call_.loop.routing();
    if (fits(call_.target_in(table))) return true;
    if (!routed_call_) return false;
    for (const auto* targets : {&call_.route->targets, &call_.route->fallbacks}) {
      for (const RouteTarget& target : *targets) {
        if (!fits(table.find(target))) continue;
        aim_at(*routed_call_, target);
        return true;
      }
    }
    return false;
  }

  ApiError unknown_model() const {
    return no_such_model(*call_.loop.routing()->fleet, forwarding_.route, call_.model);
  }

  // An autoscaler reads this count, so each target that is asked has its own.
  void count_incoming(const Target* target) {
    model_is_known_ |= target != nullptr;
    if (!options_.is_counted) return;
    const bool has_series = target != nullptr && target->traffic;
    has_series ? target->traffic->incoming.add() : traffic_.count_unknown_model(call_.model);
  }

  void begin(const Target& target) {
    pool_ = target.pool;
    model_traffic_ = target.traffic;
    preparation_.turn_to(target.provider);
    retries_ = RetryPolicy(
        {.after_faults = target.provider ? static_cast<uint32_t>(target.provider->max_retries)
                                         : dispatcher_.settings_.failover_attempts,
         .is_pinned = pinned_ != nullptr,
         .has_side_effects = preparation_.has_side_effects(),
         .is_for_provider = target.provider != nullptr},
        pool_ ? &pool_->retry_budget : nullptr);
    forwarding_.model_traffic = model_traffic_.get();
    forwarding_.may_retry = retries_.is_movable();
    forwarding_.held.reset();
    placement_.pinned = pinned_;
    placement_.excluded.assign(options_.avoided_engines.begin(), options_.avoided_engines.end());
    // The front end of a sick engine may still tokenize, so such a request would prove nothing.
    placement_.may_be_trial =
        retries_.is_movable() && placement_.excluded.empty() && forwarding_.route.runs_model();
    if (fallbacks_ && fallbacks_->has_next()) {
      const Duration limit = call_.loop.routing()->queue.max_wait;
      // Twice the queue's own limit is never reached.
      placement_.longest_wait = call_.route->fall_back_after.value_or(2 * limit);
    }
  }

  // Engines that have just stopped are not yet known to be down. A few more refused connections
  // show it, and the request then waits for an engine like any other.
  static constexpr int kMostRestarts = 8;
  bool may_wait_for_restart(const Outcome& last) const {
    return last.has_fault(http::Fault::unreachable) && last.engine && !last.relayed && !pinned_ &&
           !placement_.longest_wait && !call_.cancellation.cancelled() &&
           call_.loop.routing()->queue.wait_for_engine > Duration::zero();
  }

  bool fall_back(TargetResult& result) {
    if (!fallbacks_ || call_.cancellation.cancelled()) return false;
    const RouteTarget* next =
        fallbacks_->after(result, forwarding_.held, preparation_.has_side_effects());
    aim_at(*routed_call_, fallbacks_->present());
    if (next != nullptr) blame_ = {};
    return next != nullptr;
  }

  // Every open stream has the frames of `run` and `try_servers`. So large values are passed by
  // reference here, and the temporaries lie in frames that soon end.
  [[gnu::noinline]] Task<> prepare(Result<Prepared, ApiError>& prepared) {
    prepared = co_await preparation_.prepare();
  }

  Task<> try_servers(TargetResult& result) {
    result = {};
    Outcome& outcome = result.outcome;
    Result<Prepared, ApiError> prepared;
    co_await prepare(prepared);
    if (prepared && !prepared->provider) {
      traffic_.router_delay_s().observe(to_seconds(Clock::now() - call_.received_at));
    }
    if (placement_.on_trial != nullptr) traffic_.trials.add();

    while (prepared) {
      Stage stage = prepared->stage;
      if (stage != Stage::decode || prepared->prefill) report_prefill_hit(std::nullopt);
      if (stage == Stage::decode) traffic_.splits.add();
      if (prepared->prefill) {
        co_await forward_both(*prepared, stage, outcome);
      } else {
        attempt_.emplace(call_.cancellation, prepared->leg ? &prepared->leg.engine() : nullptr);
        outcome = co_await forward(forwarding_, *prepared, attempt_->cancellation);
        attempt_.reset();
      }
      if (cache_report_ && cache_report_->cached_tokens)
        outcome.usage.cached_tokens = cache_report_->cached_tokens;
      const TimePoint now = Clock::now();
      log_failure(call_, preparation_.provider(), outcome);
      if (forwarding_.route.runs_model() || outcome.error) blame_.on_end(outcome, now);
      if (outcome.relayed) {
        settle_blame(now);
        co_return;
      }
      if (outcome.succeeded()) {
        if (preparation_.handoff() == Handoff::transparent)
          report_prefill_hit(outcome.usage.cached_tokens);
        preparation_.finish_prefill(*outcome.engine, std::exchange(forwarding_.held, {})->body);
        co_await prepare(prepared);
        continue;
      }

      const auto ruling =
          call_.cancellation.cancelled()
              ? RetryPolicy::Ruling::not_allowed
              : retries_.after(outcome, outcome.engine.get() == placement_.on_trial, now);
      if (ruling == RetryPolicy::Ruling::retry) {
        if (outcome.engine) placement_.excluded.push_back(outcome.engine->serial);
        co_await prepare(prepared);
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
      result.error = own_error(stage, outcome);
      co_return;
    }
    result = {.error = std::move(prepared.error()), .gave_way = placement_.gave_way};
  }

  [[gnu::noinline]] Task<> forward_both(Prepared& decode, Stage& stage, Outcome& outcome) {
    // The editor must see the reply's head, which may come before the prefill's usage.
    insert_cache_report();
    Cancellation both(&call_.cancellation);
    OpenAttempt prefill(both, &decode.prefill->leg.engine());
    ConcurrentLegs legs(forwarding_, both, [&](const Outcome& prefilled) {
      prefill.engine = nullptr;
      blame_.on_end(prefilled, Clock::now());
      report_prefill_hit(prefilled.usage.cached_tokens);
    });
    attempt_.emplace(both, &decode.leg.engine());
    const absl::Cleanup detach = [this] { attempt_.reset(); };
    attempt_->prefill = &prefill;
    outcome = co_await legs.run({*decode.prefill, prefill.cancellation},
                                {decode, attempt_->cancellation});
    stage = legs.deciding_stage();
  }

  void insert_cache_report() {
    if (cache_report_) return;
    cache_report_ = std::make_unique<CachedTokensEditor>(forwarding_.out.next());
    forwarding_.out.insert(*cache_report_);
  }

  void report_prefill_hit(std::optional<uint32_t> cached_tokens) {
    if (cached_tokens) {
      insert_cache_report();
      // A repeated prefill finds what its own first attempt computed.
      cached_tokens = least_prefill_hit_ = std::min(least_prefill_hit_, *cached_tokens);
    }
    if (cache_report_) cache_report_->cached_tokens = cached_tokens;
  }

  // Nothing if the client should get the held reply as it is.
  std::optional<ApiError> own_error(Stage stage, const Outcome& last) const {
    const std::optional<HeldReply>& held = forwarding_.held;
    if (stage != Stage::whole && preparation_.handoff() == Handoff::transparent) {
      // A prefill leg's 200 is not in the form that the client asked for.
      if (stage == Stage::prefill && held && held->status < 400)
        return transport_error(forwarding_.route, {http::Fault::malformed, describe_failure(last)});
      stage = Stage::whole;
    }
    if (!held || last.has_fault(http::Fault::cancelled)) {
      if (const Provider* provider = preparation_.provider())
        return provider_error(provider->name, *last.error);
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
    const Target* target = call_.target_in(*call_.loop.routing());
    if (target != nullptr && !target->provider) blame_.settle(*target->model, now);
  }

  // An attempt is given up only when another engine can take it. So mistaking a slow engine for a
  // frozen one costs time, and never an answer.
  void on_tick(TimePoint now) override {
    if (!attempt_ || attempt_->engine == nullptr) return;
    for (OpenAttempt* leg : {&*attempt_, attempt_->prefill}) {
      if (leg == nullptr || !leg->is_stuck(now) || !retries_.may_leave_frozen_engine()) continue;
      if (preparation_.has_alternative_to(*leg->engine) || (fallbacks_ && fallbacks_->has_next()))
        leg->cancellation.cancel();
    }
  }

  Dispatcher& dispatcher_;
  Traffic& traffic_ = dispatcher_.traffic_;
  const DispatchOptions& options_;
  const std::unique_ptr<Call> routed_call_;  // a copy, whose target can change
  const Call& call_;
  const std::unique_ptr<UsageHider> usage_hider_;
  std::unique_ptr<CachedTokensEditor> cache_report_;  // only if the request has been split
  std::unique_ptr<Fallbacks> fallbacks_;
  std::shared_ptr<const Engine> pinned_;
  bool model_is_known_ = false;
  uint32_t least_prefill_hit_ = UINT32_MAX;
  std::shared_ptr<Pool> pool_;
  std::shared_ptr<ModelTraffic> model_traffic_;
  Forwarding forwarding_;
  Preparation preparation_;
  PlacementState& placement_ = preparation_.state();
  RetryPolicy retries_{{}, nullptr};
  Blame blame_;
  std::optional<OpenAttempt> attempt_;
};

Task<Outcome> Dispatcher::dispatch(const Call& call, Request request, http::ReplyWriter& out,
                                   DispatchOptions options) {
  Dispatch dispatch(*this, call, std::move(request), out, options);
  co_return co_await dispatch.run();
}

Task<Outcome> Dispatcher::dispatch_to_owner(const Call& call, std::string_view response_id,
                                            http::ReplyWriter& out) {
  const std::string owner_id =
      co_await find_owner(response_owners_, response_id, call, settings_.engine_key);
  const Member* owner = call.loop.routing()->fleet->find_engine(owner_id);
  if (owner == nullptr) co_return co_await refuse(call, out, no_such_response(response_id));

  if (call.gateway != nullptr && !call.gateway->allows(*owner->engine))
    co_return co_await refuse(call, out, no_engine_in_subset());
  const ApiRoute& route = *find_route("/v1/responses");
  Forwarding forwarding{call, route, {out, route.api}, settings_, response_owners_};
  Prepared prepared = prepare_for_owner(call, *owner->engine, settings_);
  Outcome outcome = co_await forward(forwarding, prepared, call.cancellation);
  log_failure(call, nullptr, outcome);
  if (outcome.error) Blame().on_end(outcome, Clock::now());
  if (outcome.relayed) co_return outcome;
  std::optional<ApiError> error;
  if (outcome.error) error = transport_error(route, *outcome.error);
  co_await give_up(forwarding, outcome, error);
  co_return outcome;
}

}  // namespace warmroute
