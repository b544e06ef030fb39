#include "proxy/placer.h"

#include <algorithm>

#include "cache_index/index.h"
#include "lib/async/mailbox.h"
#include "placement/describe.h"
#include "proxy/decision_watcher.h"
#include "proxy/errors.h"

namespace warmroute {
namespace {

SharedCandidates untried(const SharedCandidates& all, const std::vector<uint64_t>& failed) {
  if (failed.empty()) return all;
  std::vector<Candidate> rest;
  std::ranges::copy_if(*all, std::back_inserter(rest), [&](const Candidate& candidate) {
    return std::ranges::count(failed, candidate.engine->serial) == 0;
  });
  return std::make_shared<const Candidates>(std::move(rest));
}

Placement place_pinned(const Engine& pinned, const Candidates& candidates) {
  for (const Candidate& candidate : candidates) {
    if (candidate.engine.get() == &pinned) {
      return Plan{.answer = Leg(*candidate.engine), .reason = "pinned"};
    }
  }
  return fail(Refusal::no_engine);
}

ApiError queue_error(Refusal refusal, const ModelRoute& route) {
  const bool is_full = refusal == Refusal::queue_full;
  (is_full ? route.queue->full : route.queue->timed_out).add();
  ApiError error = openai_error(429, is_full ? "queue_full" : "queue_timeout",
                                is_full ? "The engines are busy and the router's queue is full."
                                        : "No engine had room within the router's time limit.");
  error.retry_after_s = route.scheduler->retry_after(Clock::now()).count();
  return error;
}

Result<Plan, ApiError> plan_or_error(Placement placement, Call& call, const ModelRoute& route) {
  if (placement) {
    call.placement_reason = placement->reason;
    return std::move(*placement);
  }
  switch (placement.error()) {
    case Refusal::no_prefill_engine:
      return fail(role_unavailable(Stage::prefill));
    case Refusal::no_decode_engine:
      return fail(role_unavailable(Stage::decode));
    case Refusal::no_engine:
      return fail(model_unavailable(call.model));
    default:
      return fail(queue_error(placement.error(), route));
  }
}

// `route` is the one that gave the ticket; the engines are looked up afresh at each poll.
Task<Result<Plan, ApiError>> wait_for_turn(Call& call, const ModelRoute& route, Ticket ticket) {
  Mailbox<bool> alarm;
  ticket.on_wake([sender = alarm.sender()] { sender.send(true); });
  const TimePoint held_at = Clock::now();
  while (!call.cancellation.cancelled()) {
    const ModelRoute* latest = call.loop.routing()->find(call.model);
    if (latest == nullptr) co_return fail(model_unavailable(call.model));
    const TimePoint now = Clock::now();
    if (std::optional<Placement> placement = ticket.poll(latest->pool->candidates, now)) {
      if (*placement) route.queue->wait_s.observe(to_seconds(now - held_at));
      co_return plan_or_error(std::move(*placement), call, route);
    }
    co_await alarm.receive(ticket.next_poll(), &call.cancellation);
  }
  route.queue->abandoned.add();
  co_return fail(transport_error(call.request->route(), {http::Fault::cancelled}));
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
  DecisionResult result{
      .kind = decision.kind == hold ? DecisionResult::Kind::held : DecisionResult::Kind::sent,
      .reason = decision.reason,
      .engine = candidates[decision.engine].engine.get(),
      .rank = decision.rank};
  if (decision.prefill_engine)
    result.prefill_engine = candidates[*decision.prefill_engine].engine.get();
  return result;
}

}  // namespace

Placer::Placer(Traffic& traffic, Tokenizers& tokenizers, const PolicyEntry& policy,
               PolicyContext context, const QueueSettings& queue)
    : traffic_(traffic),
      tokenizers_(tokenizers),
      policy_(&policy),
      context_(std::move(context)),
      queue_(queue) {}

void Placer::follow(const SharedSnapshot& snapshot) { publish(snapshot, true); }

void Placer::set_policy(const PolicyEntry& policy, PolicySettings settings,
                        const QueueSettings& queue) {
  if (&policy == policy_ && settings == context_.settings && queue == queue_) return;
  policy_ = &policy;
  context_.settings = std::move(settings);
  queue_ = queue;
  publish(tables_.get()->fleet, false);
}

bool Placer::needs_tokens(const PolicyEntry& policy) const {
  return policy.make(context_, "")->needs().wants_tokens();
}

void Placer::publish(const SharedSnapshot& snapshot, bool keeps_schedulers) {
  const std::shared_ptr<const RoutingTable> earlier = tables_.get();
  auto table = std::make_shared<RoutingTable>();
  table->fleet = snapshot;
  table->policy = policy_->name;
  table->settings = context_.settings;
  for (const auto& [name, pool] : snapshot->models) {
    const ModelRoute* stays = earlier ? earlier->find(name) : nullptr;
    auto queue = stays != nullptr ? stays->queue : std::make_shared<ModelQueue>();
    auto scheduler =
        stays != nullptr && keeps_schedulers
            ? stays->scheduler
            : std::make_shared<Scheduler>(policy_->make(context_, name), queue_, queue->level);
    table->models[name] = {&pool, std::move(scheduler), traffic_.of_model(name), std::move(queue)};
  }
  tables_.set(std::move(table));
}

Task<Result<Plan, ApiError>> Placer::place(Call& call, Stage stage) {
  if (watcher_ != nullptr && watcher_->wants_decision(call.received_at)) {
    return decide_watched(call, stage);
  }
  return decide(call, stage, nullptr);
}

Task<Result<Plan, ApiError>> Placer::decide_watched(Call& call, Stage stage) {
  DecisionTrace trace;
  Result<Plan, ApiError> plan = co_await decide(call, stage, &trace);
  if (call.facts) call.facts->trace = nullptr;
  watcher_->on_decision(call, trace, result_of(plan));
  co_return plan;
}

Task<Result<DecisionResult, ApiError>> Placer::dry_run(Call& call, DecisionTrace& trace) {
  const std::shared_ptr<const RoutingTable> table = call.loop.routing();
  const ModelRoute* route = table->find(call.model);
  if (route == nullptr && !table->fleet->awaiting_models) {
    co_return fail(model_not_found(call.request->route(), call.model));
  }
  if (route == nullptr || route->pool->candidates->empty()) {
    co_return fail(model_unavailable(call.model));
  }
  co_await describe(call, *table, *route, /*will_be_sent=*/false);
  call.policy = table->policy;
  const SharedCandidates& candidates = route->pool->candidates;
  co_return result_of(route->scheduler->dry_run(*call.facts, candidates, trace, Clock::now()),
                      *candidates);
}

Task<Result<Plan, ApiError>> Placer::decide(Call& call, Stage stage, DecisionTrace* trace) {
  std::shared_ptr<const RoutingTable> table = call.loop.routing();
  const ModelRoute* route = table->find(call.model);
  if (route != nullptr && !call.facts && !call.pinned && !route->pool->candidates->empty()) {
    co_await describe(call, *table, *route, /*will_be_sent=*/true);
    // The fleet may have changed during the wait.
    table = call.loop.routing();
    route = table->find(call.model);
  }
  if (route == nullptr) co_return fail(model_unavailable(call.model));
  call.policy = table->policy;
  SharedCandidates candidates = untried(route->pool->candidates, call.failed_engines);
  if (candidates->empty()) co_return fail(model_unavailable(call.model));
  if (call.pinned) co_return plan_or_error(place_pinned(*call.pinned, *candidates), call, *route);
  call.facts->stage = stage;
  call.facts->trace = trace;
  Scheduler& scheduler = *route->scheduler;
  // A request that an engine has failed has had its wait.
  if (!call.failed_engines.empty()) {
    co_return plan_or_error(scheduler.place(call.facts, candidates, Clock::now()), call, *route);
  }
  auto admission = scheduler.admit(call.facts, candidates, Clock::now());
  if (auto* ticket = std::get_if<Ticket>(&admission)) {
    co_return co_await wait_for_turn(call, *route, std::move(*ticket));
  }
  co_return plan_or_error(std::get<Placement>(std::move(admission)), call, *route);
}

Task<> Placer::describe(Call& call, const RoutingTable& table, const ModelRoute& route,
                        bool will_be_sent) {
  const Needs& needs = route.scheduler->needs();
  RoutingHeaders headers;
  if (needs.session) headers.session = call.head.find(table.settings.session_key);
  if (needs.priority) headers.priority = call.head.find(table.settings.priority_header);
  call.facts = std::make_shared<RequestFacts>();
  fill_facts(*call.facts, *call.request, call.model, needs, table.settings, headers);
  // A Responses stream opens before its prefill, so its first event tells nothing of the engine.
  if (call.request->route().api == Api::responses) call.facts->streaming = false;
  if (call.background) call.facts->priority = std::max(call.facts->priority, kBackgroundPriority);
  if (!needs.wants_tokens()) co_return;
  SharedTokens tokens = co_await tokenizers_.encode(*call.request, *route.pool, call.loop.client(),
                                                    call.cancellation, /*may_check=*/will_be_sent);
  if (tokens) {
    const std::string salt = call.request->string_field("cache_salt").value_or("");
    call.facts->blocks = context_.kv_index->keys_for(*route.pool, salt, *tokens);
    call.facts->prompt_tokens = static_cast<uint32_t>(tokens->size());
  } else if (needs.prompt == PromptNeed::tokens_or_text) {
    call.facts->text = text_chunks(*call.request, call.model);
  }
}

void Placer::write_metrics(MetricsWriter& out) const { write_queue_metrics(*tables_.get(), out); }

}  // namespace warmroute
