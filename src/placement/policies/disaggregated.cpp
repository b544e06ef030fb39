// Splits a request between a prefill engine, chosen as prefixaware chooses, and the least loaded
// decode engine. An engine's role comes from its label. A request that cannot be split takes one
// leg: to a decode engine or, if the model has none, to any engine.

#include "placement/policies/disaggregated.h"

#include <algorithm>

#include "placement/decision_trace.h"
#include "placement/policies/prefix_aware.h"

namespace warmroute {
namespace {

// The candidates whose label is one of a list.
class Role {
 public:
  explicit Role(std::vector<std::string> labels) : labels_(std::move(labels)) {}

  void select_from(const Candidates& all) {
    std::vector<Candidate> list;
    indexes_.clear();
    for (size_t i = 0; i < all.size(); ++i) {
      if (std::ranges::find(labels_, all[i].label) == labels_.end()) continue;
      list.push_back(all[i]);
      indexes_.push_back(i);
    }
    engines_ = Candidates(std::move(list));
  }

  const Candidates& engines() const { return engines_; }
  // Both lists are in the order of their URLs.
  size_t index_among_all(size_t index) const { return indexes_[index]; }

 private:
  const std::vector<std::string> labels_;
  Candidates engines_{std::vector<Candidate>()};
  std::vector<size_t> indexes_;
};

class Disaggregated final : public PrefixAware {
 public:
  Disaggregated(const PolicyContext& context, Handoff handoff)
      : PrefixAware(context),
        handoff_(handoff),
        prefill_(context.settings.prefill_model_labels),
        decode_(context.settings.decode_model_labels) {}

  Decision choose(const RequestFacts& facts, const Candidates& candidates, TimePoint now) override {
    if (candidates_key_ != candidates.key()) {
      candidates_key_ = candidates.key();
      prefill_.select_from(candidates);
      decode_.select_from(candidates);
    }
    const Rewind rewind(facts, least_loaded_);
    if (!facts.splittable) {
      return {decode_.engines().empty() ? least_loaded_.choose(candidates) : choose_decode(),
              "least_loaded"};
    }
    Decision decision = plan(facts, now);
    decision.handoff = handoff_;
    return decision;
  }

 private:
  Decision plan(const RequestFacts& facts, TimePoint now) {
    if (facts.stage != Stage::decode && prefill_.engines().empty()) {
      return {.kind = Decision::Kind::no_prefill_engine};
    }
    if (facts.stage != Stage::prefill && decode_.engines().empty()) {
      return {.kind = Decision::Kind::no_decode_engine};
    }
    if (facts.stage == Stage::decode) return {choose_decode(), "least_loaded"};

    Decision decision = PrefixAware::choose(facts, prefill_.engines(), now);
    decision.engine = prefill_.index_among_all(decision.engine);
    if (facts.stage == Stage::whole) {
      decision.prefill_engine = decision.engine;
      decision.engine = choose_decode();
    }
    return decision;
  }

  size_t choose_decode() {
    return decode_.index_among_all(least_loaded_.choose(decode_.engines()));
  }

  const Handoff handoff_;
  Role prefill_;
  Role decode_;
  std::optional<uint64_t> candidates_key_;
  LeastLoaded least_loaded_;
};

}  // namespace

std::unique_ptr<Policy> make_disaggregated_prefill(const PolicyContext& context,
                                                   std::string_view /*model*/) {
  return std::make_unique<Disaggregated>(context, Handoff::shared_cache);
}

std::unique_ptr<Policy> make_orchestrated_prefill(const PolicyContext& context,
                                                  std::string_view /*model*/) {
  return std::make_unique<Disaggregated>(context, Handoff::kv_transfer_params);
}

}  // namespace warmroute
