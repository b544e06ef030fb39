// KvIndex: checking an engine's events against what it was sent and what it replied.

#include <algorithm>
#include <bit>

#include "cache_index/index_state.h"

namespace warmroute {
namespace {

// Events may arrive a little after the reply.
constexpr Duration kTimeToAnnounce = std::chrono::milliseconds(250);
constexpr uint32_t kLeastNewBlocks = 2;
constexpr uint32_t kLeastNewTokens = 64;

// Only the last blocks count, as the first may have been cached before we subscribed.
bool has_announced_end(const KvIndex::State& state, const EngineState& engine,
                       const PromptKeys& keys) {
  return std::ranges::any_of(engine.caches, [&](const RankCache* cache) {
    const BlockChain* chain = keys.chain_of(cache->block_tokens);
    if (chain == nullptr || !cache->rank) return false;
    size_t depth = 0;
    size_t announced = 0;
    for (BlockSpan span : state.tree.find(chain->hashes)) {
      const HeldMasks held = state.tree.held(cache->view.id(), span.run);
      if (const uint64_t mask = (held.gpu | held.offloaded) & span.mask)
        announced = depth + std::bit_width(mask);
      depth += std::popcount(span.mask);
    }
    return announced > 0 && announced + 1 >= chain->hashes.size();
  });
}

}  // namespace

void audit_events(const KvIndex::State& state, EngineState& engine, const SharedPromptKeys& keys,
                  uint32_t predicted_tokens, std::optional<uint32_t> cached_tokens, TimePoint now) {
  std::lock_guard lock(engine.audit.mutex);
  auto& [mutex, score, prompt, computed_at, stores_before] = engine.audit;
  score.count_request();
  // LMCache's own hits are no concern of the events.
  if (cached_tokens && !engine.lmcache.live)
    score.count_hit(predicted_tokens, *cached_tokens, engine.block_tokens);
  if (prompt && now >= computed_at + kTimeToAnnounce) {
    const uint64_t stores = engine.stores.value();
    score.count_announcement(has_announced_end(state, engine, *prompt),
                             std::exchange(stores_before, stores) != stores);
    prompt.reset();
  }
  const uint32_t new_tokens =
      keys->tokens - std::min(keys->tokens, cached_tokens.value_or(predicted_tokens));
  const bool has_engine_blocks = keys->chain_of(engine.block_tokens) != nullptr;
  if (prompt || !has_engine_blocks ||
      new_tokens < std::max(kLeastNewBlocks * engine.block_tokens, kLeastNewTokens)) {
    return;
  }
  prompt = keys;
  computed_at = now;
}

std::optional<EventDoubt> KvIndex::review_events(const Engine& engine) {
  std::lock_guard feed_lock(state_->feed_mutex);
  EngineState* target = state_->find(engine);
  if (target == nullptr) return std::nullopt;
  std::unique_lock audit_lock(target->audit.mutex);
  const std::optional<EventDoubt> doubt = target->audit.score.doubt();
  audit_lock.unlock();
  if (doubt.has_value() == target->doubts_events) return doubt;

  auto lock = state_->writing();
  target->doubts_events = doubt.has_value();
  for (RankCache* cache : target->announced) cache->is_set_aside = target->doubts_events;
  erase_all_estimates(*target);
  if (!doubt) return doubt;
  // So that the conversations under way stay where they are.
  RankCache& cache = state_->cache_for_estimates(*target, std::nullopt);
  std::vector<BlockSpan> path;
  for (const SharedPromptKeys& keys : target->recent.all()) {
    const BlockChain* chain = keys->chain_of(cache.block_tokens);
    if (chain == nullptr || chain->hashes.empty() || !state_->has_room()) continue;
    state_->tree.insert(std::nullopt, chain->hashes, path);
    cache.view.keep(path);
  }
  state_->trim_estimates(*target, cache);
  return doubt;
}

}  // namespace warmroute
