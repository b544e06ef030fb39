#include "proxy/placer.h"

#include <algorithm>

#include "kv/index.h"
#include "policy/describe.h"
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

bool wants_tokens(const Needs& needs) {
  return needs.prompt == PromptNeed::tokens || needs.prompt == PromptNeed::tokens_or_text;
}

ApiError error_for(Refusal refusal, std::string_view model) {
  if (refusal == Refusal::no_prefill_engine) return role_unavailable(Stage::prefill);
  if (refusal == Refusal::no_decode_engine) return role_unavailable(Stage::decode);
  return model_unavailable(model);
}

}  // namespace

Placer::Placer(Traffic& traffic, Tokenizers& tokenizers, const PolicyEntry& policy,
               PolicyContext context)
    : traffic_(traffic), tokenizers_(tokenizers), policy_(&policy), context_(std::move(context)) {}

void Placer::follow(const SharedSnapshot& snapshot) { publish(snapshot, tables_.get().get()); }

void Placer::set_policy(const PolicyEntry& policy, PolicySettings settings) {
  if (&policy == policy_ && settings == context_.settings) return;
  policy_ = &policy;
  context_.settings = std::move(settings);
  publish(tables_.get()->fleet, nullptr);
}

bool Placer::needs_tokens() const { return wants_tokens(policy_->make(context_, "")->needs()); }

void Placer::publish(const SharedSnapshot& snapshot, const RoutingTable* earlier) {
  auto table = std::make_shared<RoutingTable>();
  table->fleet = snapshot;
  table->settings = context_.settings;
  for (const auto& [name, pool] : snapshot->models) {
    const ModelRoute* stays = earlier != nullptr ? earlier->find(name) : nullptr;
    table->models[name] = {&pool,
                           stays != nullptr
                               ? stays->scheduler
                               : std::make_shared<Scheduler>(policy_->make(context_, name)),
                           traffic_.of_model(name)};
  }
  tables_.set(std::move(table));
}

Task<Result<Plan, ApiError>> Placer::place(Call& call, Stage stage) {
  std::shared_ptr<const RoutingTable> table = call.loop.routing();
  const ModelRoute* route = table->find(call.model);
  if (route != nullptr && !call.facts && !call.pinned && !route->pool->candidates->empty()) {
    co_await describe(call, *table, *route);
    // The fleet may have changed during the wait.
    table = call.loop.routing();
    route = table->find(call.model);
  }
  if (route == nullptr) co_return fail(model_unavailable(call.model));
  SharedCandidates candidates = untried(route->pool->candidates, call.failed_engines);
  if (candidates->empty()) co_return fail(model_unavailable(call.model));
  if (call.facts) call.facts->stage = stage;
  Placement placement = call.pinned ? place_pinned(*call.pinned, *candidates)
                                    : route->scheduler->place(call.facts, candidates, Clock::now());
  if (!placement) co_return fail(error_for(placement.error(), call.model));
  co_return std::move(*placement);
}

Task<> Placer::describe(Call& call, const RoutingTable& table, const ModelRoute& route) {
  const Needs& needs = route.scheduler->needs();
  RoutingHeaders headers;
  if (needs.session) headers.session = call.head.find(table.settings.session_key);
  if (needs.priority) headers.priority = call.head.find(table.settings.priority_header);
  call.facts = std::make_shared<RequestFacts>();
  fill_facts(*call.facts, *call.request, call.model, needs, table.settings, headers);
  if (!wants_tokens(needs)) co_return;
  SharedTokens tokens = co_await tokenizers_.encode(*call.request, *route.pool, call.loop.client(),
                                                    call.cancellation);
  if (tokens) {
    const std::string salt = call.request->string_field("cache_salt").value_or("");
    call.facts->blocks = context_.kv_index->keys_for(*route.pool, salt, *tokens);
    call.facts->prompt_tokens = static_cast<uint32_t>(tokens->size());
  } else if (needs.prompt == PromptNeed::tokens_or_text) {
    call.facts->text = text_chunks(*call.request, call.model);
  }
}

void Placer::write_metrics(MetricsWriter& out) const {
  // Repeating the engines' own counts here would double what autoscalers see.
  out.gauge("vllm:num_requests_waiting", "Requests held in the router's own queue.");
}

}  // namespace warmroute
