// Splits a request between a prefill engine, chosen as prefixaware chooses, and the least loaded
// decode engine. An engine's role comes from its label. A request that cannot be split takes one
// leg: to a decode engine or, if the model has none, to any engine.

#include "placement/policies/disaggregated.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "placement/policies/prefix_aware.h"

namespace warmroute {
namespace {

Candidates with_label_in(const std::vector<std::string>& labels, const Candidates& all) {
  std::vector<Candidate> list;
  std::ranges::copy_if(all, std::back_inserter(list), [&](const Candidate& candidate) {
    return std::ranges::find(labels, candidate.label) != labels.end();
  });
  return Candidates(std::move(list));
}

class Disaggregated final : public PrefixAware {
 public:
  Disaggregated(const PolicyContext& context, Handoff handoff)
      : PrefixAware(context), handoff_(handoff), settings_(context.settings) {}

  void sync(const Query& query) override {
    constexpr size_t kMaxSets = 64;
    const Candidates& all = query.candidates;
    if (roles_.contains(all.key())) return;
    if (roles_.size() == kMaxSets) roles_.clear();
    roles_.emplace(all.key(), Roles{with_label_in(settings_.prefill_model_labels, all),
                                    with_label_in(settings_.decode_model_labels, all)});
  }

  Decision choose(const Query& query) const override {
    const Candidates& all = query.candidates;
    const auto& [prefill, decode] = roles_.at(all.key());
    auto least_loaded = [&](const Candidates& among) {
      return reindex(decode_ties_.least_loaded(among), among, all);
    };
    if (!splits(query.facts, decode))
      return {least_loaded(decode.empty() ? all : decode), "least_loaded"};

    const Stage stage = query.facts.stage;
    if (stage != Stage::decode && prefill.empty())
      return {.kind = Decision::Kind::no_prefill_engine};
    if (stage != Stage::prefill && decode.empty())
      return {.kind = Decision::Kind::no_decode_engine};
    if (stage == Stage::decode) {
      return {.engine = least_loaded(decode), .reason = "least_loaded", .handoff = handoff_};
    }
    Decision decision = PrefixAware::choose({query.facts, prefill});
    decision.handoff = handoff_;
    decision.engine = reindex(decision.engine, prefill, all);
    if (stage == Stage::whole) {
      decision.prefill_engine = std::exchange(decision.engine, least_loaded(decode));
    }
    return decision;
  }

  std::unique_ptr<Flight> commit(const Query& query, const Decision& decision) override {
    const Candidates& all = query.candidates;
    const auto& [prefill, decode] = roles_.at(all.key());
    const RequestFacts& facts = query.facts;
    const bool is_split = splits(facts, decode);
    if (is_split && facts.stage != Stage::decode) {
      const size_t first = decision.prefill_engine.value_or(decision.engine);
      PrefixAware::commit({facts, prefill}, {reindex(first, all, prefill), decision.reason});
    }
    if (!is_split || facts.stage != Stage::prefill) {
      const Candidates& among = decode.empty() ? all : decode;
      decode_ties_.move_past(among, reindex(decision.engine, all, among));
    }
    return nullptr;
  }

 private:
  struct Roles {
    Candidates prefill;
    Candidates decode;
  };

  bool splits(const RequestFacts& facts, const Candidates& decode) const {
    if (!facts.has_several_sequences || handoff_ == Handoff::shared_cache) return facts.generates;
    return !decode.empty() && !decode[0].engine->traits()->serves_whole_requests;
  }

  const Handoff handoff_;
  const PolicySettings settings_;
  std::unordered_map<uint64_t, Roles> roles_;  // by Candidates::key
  Rotation decode_ties_;
};

}  // namespace

std::unique_ptr<Policy> make_disaggregated_prefill(const PolicyContext& context,
                                                   std::string_view /*model*/) {
  return std::make_unique<Disaggregated>(context, Handoff::shared_cache);
}

std::unique_ptr<Policy> make_orchestrated_prefill(const PolicyContext& context,
                                                  std::string_view /*model*/) {
  return std::make_unique<Disaggregated>(context, Handoff::orchestrated);
}

}  // namespace warmroute
