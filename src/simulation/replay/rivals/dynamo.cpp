// Dynamo's KV router: the lowest queued prefill + uncached tokens + the tokens that the engine's
// active prompts and this one would take, with shared blocks counted once. Where there are KV
// events it relies on them alone.

#include <unordered_map>

#include "cache_index/index.h"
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
  explicit Dynamo(const PolicyContext& context) : Rival(context), kv_index_(context.kv_index) {}

  Decision choose(const RequestFacts& facts, const Candidates& candidates,
                  TimePoint /*now*/) override {
    return cheapest(candidates, [&](const Engine& engine) {
      return queued(engine) + uncached(facts, engine) +
             active_[engine.slot].tokens_with(*facts.blocks);
    });
  }

  std::unique_ptr<Flight> follow(const RequestFacts& facts, const Engine& engine,
                                 TimePoint now) override {
    return std::make_unique<ActiveRequest>(Rival::follow(facts, engine, now), active_[engine.slot],
                                           facts.blocks);
  }

  void remember(const RequestFacts& facts, const Engine& engine, std::optional<uint32_t> rank,
                TimePoint now) const override {
    if (!kv_index_->is_fed(engine)) Rival::remember(facts, engine, rank, now);
  }

 private:
  std::shared_ptr<KvIndex> kv_index_;
  std::unordered_map<EngineSlot, ActivePrompts> active_;
};

}  // namespace

std::unique_ptr<Policy> make_dynamo(const PolicyContext& context, std::string_view /*model*/) {
  return std::make_unique<Dynamo>(context);
}

}  // namespace warmroute::replay
