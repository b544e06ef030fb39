// The `cache_aware` policy of SGLang's gateway, which vllm-router and smg share. It takes the least
// loaded engine if the loads are far apart, or if no engine was sent 30% of the prompt; otherwise
// the engine that was last sent the longest match. It never learns of evictions.

#include <algorithm>
#include <deque>
#include <unordered_map>

#include "simulation/replay/rivals/rival.h"

namespace warmroute::replay {
namespace {

constexpr uint32_t kImbalanceGap = 64;
constexpr double kImbalanceRatio = 1.5;
constexpr double kMatchShare = 0.3;
constexpr uint64_t kTreeBytesPerEngine = 1 << 26;

class CacheAware : public Policy {
 public:
  CacheAware() : Policy({.prompt = PromptNeed::text}) {}

  void sync(const Query& query) override {
    tenants_.resize(std::max<size_t>(tenants_.size(), query.candidates.slot_limit()));
  }

  Decision choose(const Query& query) const override {
    size_t lightest = 0;
    uint32_t most = 0;
    auto load = [&](size_t i) {
      const Engine& engine = *query.candidates[i].engine;
      return std::pair(engine.in_flight(), tenants_[engine.slot].served);
    };
    for (size_t i = 0; i < query.candidates.size(); ++i) {
      if (load(i) < load(lightest)) lightest = i;
      most = std::max(most, load(i).first);
    }
    const uint32_t fewest = load(lightest).first;
    const bool imbalanced = most - fewest > kImbalanceGap && most > kImbalanceRatio * fewest;
    return {.engine = imbalanced ? lightest : owner_of(query).value_or(lightest)};
  }

  std::unique_ptr<Flight> commit(const Query& query, const Decision& decision) override {
    insert(query.facts.text, query.candidates[decision.engine].engine->slot);
    return nullptr;
  }

 private:
  struct Node {
    EngineSlot engine = 0;
    uint64_t use = 0;
    uint32_t bytes = 0;
  };
  struct Tenant {
    uint64_t served = 0;
    uint64_t bytes = 0;
    std::deque<std::pair<uint64_t, uint64_t>> uses;  // of nodes, by hash, with the oldest first
  };

  std::optional<size_t> owner_of(const Query& query) const {
    const std::vector<TextChunk>& text = query.facts.text;
    for (auto chunk = text.rbegin(); chunk != text.rend(); ++chunk) {
      if (chunk->end <= kMatchShare * text.back().end) break;
      const auto found = tree_.find(chunk->hash);
      if (found != tree_.end()) return query.candidates.index_of(found->second.engine);
    }
    return std::nullopt;
  }

  void insert(const std::vector<TextChunk>& text, EngineSlot engine) {
    Tenant& tenant = tenants_[engine];
    ++tenant.served;
    for (size_t i = text.size(); i-- > 0;) {
      Node& node = tree_[text[i].hash];
      tenants_[node.engine].bytes -= node.bytes;
      node = {engine, ++uses_, text[i].end - (i > 0 ? text[i - 1].end : 0)};
      tenant.bytes += node.bytes;
      tenant.uses.emplace_back(text[i].hash, node.use);
    }
    for (; tenant.bytes > kTreeBytesPerEngine; tenant.uses.pop_front()) {
      auto oldest = tree_.find(tenant.uses.front().first);
      if (oldest == tree_.end() || oldest->second.use != tenant.uses.front().second) continue;
      tenant.bytes -= oldest->second.bytes;
      tree_.erase(oldest);
    }
  }

  std::unordered_map<uint64_t, Node> tree_;
  std::vector<Tenant> tenants_;  // by slot
  uint64_t uses_ = 0;
};

}  // namespace

std::unique_ptr<Policy> make_sglang(const PolicyContext& /*context*/, std::string_view /*model*/) {
  return std::make_unique<CacheAware>();
}

}  // namespace warmroute::replay
