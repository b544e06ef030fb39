#include "proxy/placer.h"

#include <algorithm>
#include <utility>

#include "fleet/availability.h"
#include "lib/async/mailbox.h"
#include "placement/describe.h"
#include "protocol/conversation.h"
#include "proxy/errors.h"
#include "proxy/recording.h"

namespace warmroute {
namespace {

bool has_engines(const Target* target) {
  return target != nullptr && target->pool && !target->model->candidates->empty();
}

// A model's last engine stays a candidate when it stops, as a static one does.
bool has_running_engines(const Target* target) {
  return has_engines(target) &&
         std::ranges::any_of(*target->model->candidates, [](const Candidate& candidate) {
           const auto ejection = candidate.engine->health.ejection();
           return !ejection || !ejection->is_unreachable;
         });
}

// The target's engines that the call's gateway, if any, can reach. It may lie in `storage`.
const FleetModel& reachable(const Call& call, const Target& target,
                            std::unique_ptr<FleetModel>& storage) {
  if (call.gateway == nullptr || !call.gateway->subset) return *target.model;
  storage = std::make_unique<FleetModel>(part_of(
      *target.model, [&](const Candidate& one) { return call.gateway->allows(*one.engine); }));
  return *storage;
}

// A pinned request goes to its engine even if that is out of service.
Placement place_pinned(const Engine& pinned, const FleetModel& model) {
  Engine* engine = model.find_engine(pinned.id);
  if (engine == nullptr) return fail(Refusal::no_engine);
  return Plan{.answer = Leg(*engine), .reason = "pinned"};
}

bool lacks_role(const Placement& placement) {
  return !placement && (placement.error() == Refusal::no_prefill_engine ||
                        placement.error() == Refusal::no_decode_engine);
}

Placement place_trial(const Candidate& trial, const FleetModel& model, Scheduler& scheduler,
                      PlacementState& state) {
  const auto alone = std::make_shared<const Candidates>(std::vector{trial});
  Placement placement = scheduler.place(state.facts, alone, Clock::now());
  if (lacks_role(placement)) {
    placement = scheduler.place(state.facts, with_other_labels(trial, model), Clock::now());
  }
  if (placement) placement->reason = "trial";
  state.on_trial = trial.engine.get();
  return placement;
}

ApiError queue_error(Refusal refusal, const Target& target) {
  const bool is_full = refusal == Refusal::queue_full;
  if (target.queue) (is_full ? target.queue->full : target.queue->timed_out).add();
  ApiError error = openai_error(429, is_full ? "queue_full" : "queue_timeout",
                                is_full ? "The engines are busy and the router's queue is full."
                                        : "No engine had room within the router's time limit.");
  error.retry_after_s = target.pool ? target.pool->scheduler->retry_after(Clock::now()).count() : 1;
  return error;
}

Result<Plan, ApiError> plan_or_error(Placement placement, const Call& call, const Target& target) {
  if (placement) return std::move(*placement);
  switch (placement.error()) {
    case Refusal::no_prefill_engine:
      return fail(role_unavailable(Stage::prefill));
    case Refusal::no_decode_engine:
      return fail(role_unavailable(Stage::decode));
    case Refusal::no_engine:
      return fail(model_unavailable(call.model));
    default:
      return fail(queue_error(placement.error(), target));
  }
}

// Counts a request as waiting for as long as it lives.
class Wait {
 public:
  Wait(const Call& call, const Request& request, ModelQueue& queue)
      : call_(call), held_(queue, request.body().size()) {}
  ~Wait() {
    if (call_.recording != nullptr) call_.recording->on_queued(Clock::now() - since);
  }

  const TimePoint since = Clock::now();

 private:
  const Call& call_;
  const ModelQueue::Held held_;
};

auto give_way(const Call& call, PlacementState& state) {
  state.gave_way = true;
  return fail(model_unavailable(call.model));
}

bool may_wait_for_engine(const RoutingTable& table, const Target* target,
                         const PlacementState& state) {
  return table.queue.wait_for_engine > Duration::zero() && target != nullptr && target->queue &&
         state.excluded.empty() && !state.pinned;
}

// An autoscaler sees the request among those that wait, and can start an engine for it.
Task<Result<void, ApiError>> wait_for_engine(const Call& call, const Request& request,
                                             const Target& target, const QueueSettings& limits) {
  constexpr Duration kPollInterval = std::chrono::milliseconds(100);
  ModelQueue& queue = *target.queue;
  const Wait wait(call, request, queue);
  if (queue.requests > limits.max_requests || queue.bytes > limits.max_bytes) {
    co_return fail(queue_error(Refusal::queue_full, target));
  }
  while (!has_running_engines(call.target_in(*call.loop.routing()))) {
    if (Clock::now() >= call.received_at + limits.wait_for_engine) {
      queue.timed_out.add();
      co_return fail(model_unavailable(call.model));
    }
    if (!co_await sleep_for(kPollInterval, &call.cancellation)) {
      queue.abandoned.add();
      co_return fail(transport_error(request.route(), {http::Fault::cancelled}));
    }
  }
  queue.wait_s.observe(to_seconds(Clock::now() - wait.since));
  co_return Result<void, ApiError>();
}

// `target` is the one that gave the ticket; the engines are looked up afresh at each poll.
Task<Result<Plan, ApiError>> wait_in_queue(const Call& call, const Request& request,
                                           const Target& target, Ticket ticket,
                                           PlacementState& state) {
  const Wait wait(call, request, *target.queue);
  Mailbox<bool> alarm;
  ticket.on_wake([sender = alarm.sender()] { sender.send(true); });
  const TimePoint leaves_at = state.longest_wait ? wait.since + *state.longest_wait : kNever;
  while (!call.cancellation.cancelled()) {
    const Target* latest = call.target_in(*call.loop.routing());
    if (!has_engines(latest)) co_return fail(model_unavailable(call.model));
    const TimePoint now = Clock::now();
    std::unique_ptr<FleetModel> subset;
    if (std::optional<Placement> placement =
            ticket.poll(usable_engines(reachable(call, *latest, subset), {}, false,
                                       state.facts->context_tokens),
                        now)) {
      if (*placement) target.queue->wait_s.observe(to_seconds(now - wait.since));
      co_return plan_or_error(std::move(*placement), call, target);
    }
    if (now >= leaves_at) {
      target.queue->fell_back.add();
      co_return give_way(call, state);
    }
    co_await alarm.receive(std::min(ticket.next_poll(), leaves_at), &call.cancellation);
  }
  target.queue->abandoned.add();
  co_return fail(transport_error(request.route(), {http::Fault::cancelled}));
}

DecisionResult result_of(const Result<Plan, ApiError>& plan) {
  if (!plan) return {.kind = DecisionResult::Kind::refused, .status = plan.error().status};
  return {.reason = plan->reason,
          .engine = &plan->answer.engine(),
          .prefill_engine = plan->prefill ? &plan->prefill.engine() : nullptr,
          .rank = (plan->prefill ? plan->prefill : plan->answer).rank()};
}

Result<DecisionResult, ApiError> result_of(const Decision& decision, const Candidates& candidates) {
  using enum Decision::Kind;
  if (decision.kind == no_prefill_engine) return fail(role_unavailable(Stage::prefill));
  if (decision.kind == no_decode_engine) return fail(role_unavailable(Stage::decode));
  const auto prefill = decision.prefill_engine;
  return DecisionResult{
      .kind = decision.kind == hold ? DecisionResult::Kind::held : DecisionResult::Kind::sent,
      .reason = decision.reason,
      .engine = candidates[decision.engine].engine.get(),
      .prefill_engine = prefill ? candidates[*prefill].engine.get() : nullptr,
      .rank = decision.rank};
}

}  // namespace

Task<Result<Plan, ApiError>> Placer::place(const Call& call, const Request& request, Stage stage,
                                           PlacementState& state) {
  for (DecisionObserver* observer : observers_) {
    if (observer->wants_decision(call.received_at)) {
      return decide_for(*observer, call, request, stage, state);
    }
  }
  return decide(call, request, stage, state, nullptr);
}

Task<Result<Plan, ApiError>> Placer::decide_for(DecisionObserver& observer, const Call& call,
                                                const Request& request, Stage stage,
                                                PlacementState& state) {
  ObservedDecision decision{.attempt = state.excluded.size() + 1};
  Result<Plan, ApiError> plan = co_await decide(call, request, stage, state, &decision.trace);
  if (state.facts) state.facts->trace = nullptr;
  decision.policy = state.policy;
  decision.result = result_of(plan);
  observer.on_decision(call, decision);
  co_return plan;
}

Task<Result<ObservedDecision, ApiError>> Placer::dry_run(const Call& call, const Request& request) {
  const std::shared_ptr<const RoutingTable> table = call.loop.routing();
  const Target* target = call.target_in(*table);
  if (target == nullptr) co_return fail(no_such_model(*table->fleet, request.route(), call.model));
  if (target->provider) {
    co_return ObservedDecision{
        .trace = {.remark = "An external provider serves this model, so no policy places it."},
        .result = {.reason = "provider"}};
  }
  if (!has_engines(target)) co_return fail(model_unavailable(call.model));
  const auto facts = co_await describe(call, request, *table, *target, /*will_be_sent=*/false);
  ObservedDecision decision{.policy = table->policy};
  const bool has_roles = std::ranges::any_of(*target->model->candidates, [&](const Candidate& one) {
    return table->settings.role_of(*one.engine->traits(), one.label, one.role) != Role::none;
  });
  const SharedCandidates candidates =
      usable_engines(*target->model, {}, /*each_label=*/has_roles, facts->context_tokens);
  auto result =
      result_of(target->pool->scheduler->dry_run(*facts, candidates, decision.trace, Clock::now()),
                *candidates);
  if (!result) co_return fail(std::move(result.error()));
  decision.result = *result;
  co_return decision;
}

Task<Result<Plan, ApiError>> Placer::decide(const Call& call, const Request& request, Stage stage,
                                            PlacementState& state, DecisionTrace* trace) {
  std::shared_ptr<const RoutingTable> table = call.loop.routing();
  const Target* target = call.target_in(*table);
  if (may_wait_for_engine(*table, target, state) && !has_running_engines(target)) {
    if (state.longest_wait) co_return give_way(call, state);
    auto started = co_await wait_for_engine(call, request, *target, table->queue);
    if (!started) co_return fail(std::move(started.error()));
    table = call.loop.routing();
    target = call.target_in(*table);
  }
  if (!state.facts && !state.pinned && has_engines(target)) {
    state.facts = co_await describe(call, request, *table, *target, /*will_be_sent=*/true);
    // The fleet may have changed during the wait.
    table = call.loop.routing();
    target = call.target_in(*table);
  }
  state.policy = table->policy;
  std::unique_ptr<FleetModel> subset;
  // A model whose engines are all drained still serves the requests that are pinned to them.
  if (state.pinned && target != nullptr && target->pool) {
    co_return plan_or_error(place_pinned(*state.pinned, reachable(call, *target, subset)), call,
                            *target);
  }
  if (!has_engines(target)) co_return fail(model_unavailable(call.model));
  const FleetModel& model = reachable(call, *target, subset);
  if (model.candidates->empty()) co_return fail(no_engine_in_subset());
  Scheduler& scheduler = *target->pool->scheduler;
  state.facts->stage = stage;
  state.facts->trace = trace;
  const TimePoint now = Clock::now();
  const uint32_t context_tokens = state.facts->context_tokens;
  const bool fits_any = context_tokens <= model.candidates->least_context();
  const Candidate* trial =
      std::exchange(state.may_be_trial, false) && fits_any ? claim_trial(model, now) : nullptr;
  if (trial != nullptr)
    co_return plan_or_error(place_trial(*trial, model, scheduler, state), call, *target);

  const SharedCandidates candidates = usable_engines(model, state.excluded, false, context_tokens);
  if (candidates->empty()) co_return fail(model_unavailable(call.model));
  // The candidates are all of one class, and another target is a better chance than a sick engine.
  if (state.longest_wait && !(*candidates)[0].engine->health.is_available()) {
    co_return give_way(call, state);
  }
  // Retries skip the queue, because the request has already waited once.
  std::variant<Placement, Ticket> admission = state.excluded.empty()
                                                  ? scheduler.admit(state.facts, candidates, now)
                                                  : scheduler.place(state.facts, candidates, now);
  if (auto* ticket = std::get_if<Ticket>(&admission)) {
    auto plan = co_await wait_in_queue(call, request, *target, std::move(*ticket), state);
    const RoutingTable& latest = *call.loop.routing();
    const Target* left = call.target_in(latest);
    if (plan || has_engines(left) || !may_wait_for_engine(latest, left, state)) co_return plan;
    co_return co_await decide(call, request, stage, state, trace);
  }
  Placement placement = std::get<Placement>(std::move(admission));
  // An engine that is out of service is a better chance than none of its role.
  if (lacks_role(placement) && candidates != model.candidates) {
    placement = scheduler.place(state.facts, usable_engines(model, state.excluded, true), now);
  }
  co_return plan_or_error(std::move(placement), call, *target);
}

Task<std::shared_ptr<RequestFacts>> Placer::describe(const Call& call, const Request& request,
                                                     const RoutingTable& table,
                                                     const Target& target, bool will_be_sent) {
  const Needs& needs = target.pool->scheduler->needs();
  RoutingHeaders headers;
  if (needs.session) headers.session = call.head.find(table.settings.session_key);
  if (needs.priority) headers.priority = call.head.find(table.settings.priority_header);
  auto facts = std::make_shared<RequestFacts>();
  fill_facts(*facts, request, call.model, needs, table.settings, headers);
  if (call.gateway != nullptr) {
    // A policy must not wait for a first token that will never be reported.
    facts->streaming &= call.gateway->shows_reply_body;
    const auto& priorities = table.fleet->pool_rules->priorities;
    if (const auto named = priorities.find(call.gateway->objective); named != priorities.end())
      facts->priority = named->second;
  }
  if (call.key && call.key->min_priority)
    facts->priority = std::max(facts->priority, *call.key->min_priority);
  if (!call.tenant.empty())
    facts->tenant = {stable_hash(call.tenant), call.key ? call.key->weight : 1};
  if (call.background) facts->priority = std::max(facts->priority, kBackgroundPriority);
  facts->sends_priority = facts->priority != 0 && (needs.priority || call.background);
  if (call.route) facts->goal = call.route->goal.or_else(facts->goal);
  if (!target.model->model.parent.empty()) facts->adapter = stable_hash(call.model) | 1;
  const bool needs_context = target.model->candidates->has_mixed_contexts();
  if (!needs.wants_tokens()) {
    if (needs_context) fill_size(*facts, request, std::nullopt, true);
    co_return facts;
  }
  const auto [ids, is_partial] = co_await tokenizers_.encode(
      request, *target.model, call.loop.client(), call.cancellation, /*may_check=*/will_be_sent);
  // The ids end at the first picture, but the text shows what follows it too.
  if (needs.prompt == PromptNeed::tokens_or_text && (!ids || is_partial)) {
    facts->text = text_chunks(request, call.model);
  } else if (ids) {
    const std::string salt = request.string_field("cache_salt").value_or("");
    facts->blocks = kv_index_.keys_for(*target.model, salt, *ids);
  }
  const bool is_whole = ids && !is_partial;
  fill_size(*facts, request, is_whole ? std::optional(ids->size()) : std::nullopt, needs_context);
  if (is_whole && call.recording != nullptr) call.recording->on_tokenized(facts->prompt_tokens);
  co_return facts;
}

}  // namespace warmroute
