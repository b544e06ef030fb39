#include "simulation/replay/rivals/splitting.h"

#include <algorithm>

#include "placement/auto/roles.h"
#include "protocol/request.h"

namespace warmroute::replay {
namespace {

// Counts a prefill among its engine's queued tokens, and passes its progress on.
class CountedPrefill final : public Flight {
 public:
  CountedPrefill(std::unique_ptr<Flight> inner, double& queued, double tokens)
      : inner_(std::move(inner)), queued_(queued += tokens), tokens_(tokens) {}

  void finish(const Completion& completion, TimePoint now) override {
    queued_ -= tokens_;
    if (inner_) inner_->finish(completion, now);
  }

 private:
  const std::unique_ptr<Flight> inner_;
  double& queued_;
  const double tokens_;
};

class Splitting final : public Policy {
 public:
  Splitting(std::unique_ptr<Policy> prefill, std::unique_ptr<Policy> decode, const SplitRule& rule,
            const PolicySettings& settings)
      : Policy(decode->needs(), decode->caches().indexes()),
        prefill_(std::move(prefill)),
        decode_(std::move(decode)),
        rule_(rule),
        roles_(settings) {}

  void sync(const Query& query) override {
    roles_.turn_to(query.candidates);
    decode_->sync(among(query, decoders(query)));
    if (team() != nullptr) prefill_->sync(among(query, team()->prefill));
  }

  Decision choose(const Query& query) const override {
    Decision decision = decode_->choose(among(query, decoders(query)));
    decision.engine = reindex(decision.engine, decoders(query), query.candidates);
    if (team() == nullptr || is_local(query.facts, *query.candidates[decision.engine].engine))
      return decision;
    const Decision first = prefill_->choose(among(query, team()->prefill));
    const auto queued = queued_.find(team()->prefill[first.engine].engine->slot);
    if (rule_.busy_tokens > 0 && queued != queued_.end() && queued->second > rule_.busy_tokens)
      return decision;
    decision.prefill_engine = reindex(first.engine, team()->prefill, query.candidates);
    decision.room_at = first.room_at;
    return decision;
  }

  std::unique_ptr<Flight> commit(const Query& query, const Decision& decision) override {
    if (!decision.prefill_engine)
      return commit_to(*decode_, query, decision.engine, decoders(query));
    const Engine& engine = *query.candidates[*decision.prefill_engine].engine;
    return std::make_unique<CountedPrefill>(
        commit_to(*prefill_, query, *decision.prefill_engine, team()->prefill),
        queued_[engine.slot], uncached(query.facts, engine));
  }

  std::unique_ptr<Flight> commit_decode(const Query& query, const Decision& decision,
                                        Flight* /*prefill*/) override {
    std::unique_ptr<Flight> flight = commit_to(*decode_, query, decision.engine, decoders(query));
    if (!flight) return std::make_unique<Flight>();
    flight->first_output(query.now);  // so that it is not counted as prefill there
    return flight;
  }

 private:
  static Query among(const Query& query, const Candidates& part) {
    return {query.facts, part, query.now, query.waited};
  }
  static double uncached(const RequestFacts& facts, const Engine& engine) {
    const uint32_t matched = facts.matched_on(engine) / (facts.blocks ? 1 : kBytesPerToken);
    return facts.prompt_tokens - std::min(facts.prompt_tokens, matched);
  }
  static std::unique_ptr<Flight> commit_to(Policy& policy, const Query& query, size_t engine,
                                           const Candidates& part) {
    return policy.commit(among(query, part), {reindex(engine, query.candidates, part)});
  }

  const automatic::Roles::Team* team() const {
    const automatic::Roles* roles = roles_.roles();
    return roles != nullptr && !roles->teams.empty() ? &roles->teams.front() : nullptr;
  }
  const Candidates& decoders(const Query& query) const {
    return team() != nullptr ? team()->decode : query.candidates;
  }

  bool is_local(const RequestFacts& facts, const Engine& decode) const {
    const double lacking = uncached(facts, decode);
    if (rule_.kind == SplitRule::Kind::llm_d) return lacking < 16;
    return rule_.kind == SplitRule::Kind::dynamo && lacking < 2048 &&
           lacking < 0.7 * facts.prompt_tokens;
  }

  const std::unique_ptr<Policy> prefill_;
  const std::unique_ptr<Policy> decode_;
  const SplitRule rule_;
  automatic::RoleCache roles_;
  std::unordered_map<EngineSlot, double> queued_;
};

}  // namespace

std::unique_ptr<Policy> make_splitting(const PolicyEntry& rival, const SplitRule& rule,
                                       const PolicyContext& context, std::string_view model) {
  return std::make_unique<Splitting>(rival.make(context, model), rival.make(context, model), rule,
                                     context.settings);
}

}  // namespace warmroute::replay
