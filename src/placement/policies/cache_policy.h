#pragma once

#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "placement/policy.h"

namespace warmroute {

class KvIndex;

// What every policy that goes by the KV index has in common. `matched` counts tokens.
class CachePolicy : public Policy {
 public:
  explicit CachePolicy(std::shared_ptr<KvIndex> index) : index_(std::move(index)) {}

  Needs needs() const override { return {.prompt = PromptNeed::tokens, .session = true}; }
  void look_up(RequestFacts& facts, const Candidates& candidates, TimePoint now) const override;
  void remember(const RequestFacts& facts, const Engine& engine, std::optional<uint32_t> rank,
                TimePoint now) const override;
  void confirm(const RequestFacts& facts, const Engine& engine, const Completion& completion,
               TimePoint now) const override;

 protected:
  KvIndex& index() const { return *index_; }

  // The data-parallel rank to ask the chosen engine for: the one that holds most of the prompt,
  // unless it has lately had far more than its share. Nothing leaves the choice to the engine.
  // Call it once for each request that is sent, under the model's lock.
  std::optional<uint32_t> rank_for(const RequestFacts& facts, const Engine& engine);

 private:
  struct RankShares {
    uint64_t engine_serial = 0;
    std::vector<double> by_rank;  // of recent requests; they sum to 1
  };

  const std::shared_ptr<KvIndex> index_;
  std::unordered_map<EngineSlot, RankShares> rank_shares_;
};

}  // namespace warmroute
