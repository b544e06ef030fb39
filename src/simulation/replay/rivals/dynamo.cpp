// Dynamo's KV router: the lowest queued prefill + uncached tokens + the tokens that the engine's
// active prompts and this one would take, with shared blocks counted once. Where there are KV
// events it relies on them alone.

#include <unordered_map>

#include "cache_index/prompt_keys.h"
#include "simulation/replay/rivals/rival.h"

namespace warmroute::replay {
namespace {

// The prompts that one engine is serving.
class ActivePrompts {
 public:
  double tokens_with(const PromptKeys& prompt) const {
    const BlockChain& chain = prompt.chains.front();
    size_t shared = 0;
    while (shared < chain.hashes.size() && users_.contains(chain.hashes[shared])) ++shared;
    return tokens_ + prompt.tokens - static_cast<double>(shared * chain.block_tokens);
  }

  void add(const PromptKeys& prompt) {
    tokens_ = tokens_with(prompt);
    for (uint64_t hash : prompt.chains.front().hashes) ++users_[hash];
  }

  void remove(const PromptKeys& prompt) {
    for (uint64_t hash : prompt.chains.front().hashes) {
      if (--users_[hash] == 0) users_.erase(hash);
    }
    tokens_ -= tokens_with(prompt) - tokens_;
  }

 private:
  std::unordered_map<uint64_t, uint32_t> users_;
  double tokens_ = 0;
};

class ActiveRequest : public Flight {
 public:
  ActiveRequest(std::unique_ptr<Flight> prefill, ActivePrompts& active, SharedPromptKeys prompt)
      : prefill_(std::move(prefill)), active_(active), prompt_(std::move(prompt)) {
    active_.add(*prompt_);
  }

  void first_output(TimePoint now) override { prefill_->first_output(now); }
  void finish(const Completion& completion, TimePoint now) override {
    prefill_->finish(completion, now);
    active_.remove(*prompt_);
  }

 private:
  std::unique_ptr<Flight> prefill_;
  ActivePrompts& active_;
  SharedPromptKeys prompt_;
};

class Dynamo : public Rival {
 public:
  explicit Dynamo(const PolicyContext& context)
      : Rival(context, /*estimates_beside_feeds=*/false) {}

  void sync(const Query& query) override {
    for (const Candidate& candidate : query.candidates) active_.try_emplace(candidate.engine->slot);
  }

  Decision choose(const Query& query) const override {
    return cheapest(query.candidates, [&](const Engine& engine) {
      return queued(engine) + uncached(query.facts, engine) +
             active_.at(engine.slot).tokens_with(*query.facts.blocks);
    });
  }

  std::unique_ptr<Flight> commit(const Query& query, const Decision& decision) override {
    ActivePrompts& active = active_[query.candidates[decision.engine].engine->slot];
    return std::make_unique<ActiveRequest>(Rival::commit(query, decision), active,
                                           query.facts.blocks);
  }

 private:
  std::unordered_map<EngineSlot, ActivePrompts> active_;
};

}  // namespace

std::unique_ptr<Policy> make_dynamo(const PolicyContext& context, std::string_view /*model*/) {
  return std::make_unique<Dynamo>(context);
}

}  // namespace warmroute::replay
