// KvIndex: what we believe that engines hold, from where we sent what.

#include <algorithm>
#include <bit>

#include "cache_index/index_state.h"

namespace warmroute {
namespace {

bool has_announced_all(const KvIndex::State& state, const EngineState& engine,
                       std::span<const uint64_t> hashes) {
  std::vector<BlockSpan> path = state.tree.find(hashes);
  return std::ranges::any_of(engine.caches, [&](const RankCache* cache) {
    size_t announced = 0;
    for (BlockSpan span : path) {
      HeldMasks held = state.tree.held(cache->view.id(), span.run);
      announced += std::popcount((held.gpu | held.offloaded) & span.mask);
    }
    return announced == hashes.size();
  });
}

bool is_in_lmcache(const KvIndex::State& state, const EngineState& engine, const PromptKeys& keys,
                   uint32_t tokens) {
  if (!engine.lmcache.form || keys.chunk_chains.empty()) return false;
  // Only whole chunks are compared, since the GPU's smaller blocks reach a little further.
  auto chunks = std::span(keys.chunk_chains[*engine.lmcache.form])
                    .first(tokens / state.settings.lmcache.chunk_tokens);
  return !chunks.empty() && std::ranges::all_of(chunks, [&](uint64_t key) {
    return state.chunks.holds(engine.engine->slot, key);
  });
}

}  // namespace

void KvIndex::remember(const SharedPromptKeys& keys, const Engine& engine,
                       std::optional<uint32_t> rank, TimePoint now) {
  thread_local std::vector<BlockSpan> path;
  auto lock = state_->writing();
  EngineState* target = state_->find(engine);
  if (target == nullptr) return;
  state_->apply_report(*target);
  // The engine will refuse a prompt this long, and estimating it would evict all valid estimates.
  if (keys->tokens > target->capacity_tokens) return;
  if (target->events_live || target->lmcache.live) target->recent.add(keys);
  bool has_chunks = !keys->chunk_chains.empty();
  if (has_chunks && keys->tokens >= settings().lmcache.chunk_tokens) {
    ++target->lmcache.prompts_sent;
  }
  if (has_chunks) state_->look_for_chunk_form(*target);

  const BlockChain* chain = keys->chain_of(target->block_tokens);
  if (chain == nullptr || chain->hashes.empty()) return;
  RankCache& cache = state_->cache_for_estimates(*target, rank);
  if (!state_->has_room()) {
    size_t estimated = cache.view.counts().estimated;
    size_t most = estimated - std::min(estimated, chain->hashes.size());
    cache.view.trim_estimates(most, most);
    if (!state_->has_room()) return state_->refused_blocks.add(chain->hashes.size());
  }
  state_->tree.insert(std::nullopt, chain->hashes, path);
  state_->tree.mark_end_of_prompt(path.back());
  if (target->uses_events() || (has_chunks && target->is_fed())) {
    TimePoint expiry = now + settings().estimate_lifetime;
    cache.view.expect(path, expiry);
    state_->expiries.emplace_back(expiry, engine.slot);
    state_->expire(now);
  } else {
    cache.view.keep(path);
  }
  state_->trim_estimates(*target, cache);
}

void KvIndex::confirm(const SharedPromptKeys& prompt, const Engine& engine,
                      uint32_t predicted_tokens, std::optional<uint32_t> reported_tokens,
                      TimePoint now) {
  const PromptKeys& keys = *prompt;
  const uint32_t cached_tokens = std::min(reported_tokens.value_or(0), keys.tokens);
  if (reported_tokens) reported_tokens = cached_tokens;
  std::span<const uint64_t> cached;
  uint32_t block_tokens = 0;
  {
    auto lock = state_->reading();
    EngineState* target = state_->find(engine);
    if (target == nullptr) return;
    if (target->events_live)
      audit_events(*state_, *target, prompt, predicted_tokens, reported_tokens, now);
    if (!reported_tokens) return;
    target->predicted_tokens.add(predicted_tokens);
    target->reported_tokens.add(cached_tokens);
    block_tokens = target->block_tokens;
    const BlockChain* chain = keys.chain_of(block_tokens);
    if (chain == nullptr || !target->is_fed()) return;
    cached = std::span(chain->hashes).first(cached_tokens / block_tokens);
    // Announced blocks need no correction, because the feed reports their eviction.
    if (cached.empty() || has_announced_all(*state_, *target, cached) ||
        is_in_lmcache(*state_, *target, keys, cached_tokens)) {
      return;
    }
  }
  auto lock = state_->writing();
  EngineState* target = state_->find(engine);
  if (target == nullptr || target->block_tokens != block_tokens || !state_->has_room()) return;
  RankCache& cache = state_->cache_for_estimates(*target, std::nullopt);
  std::vector<BlockSpan> path;
  state_->tree.insert(std::nullopt, cached, path);
  cache.view.keep(path);
  state_->trim_estimates(*target, cache);
}

void KvIndex::expire(TimePoint now) {
  if (now < state_->next_expiry.load(std::memory_order_relaxed)) return;
  auto lock = state_->writing();
  state_->expire(now);
}

void KvIndex::forget_estimates(const Engine& engine) {
  auto lock = state_->writing();
  if (EngineState* target = state_->find(engine)) erase_all_estimates(*target);
}

}  // namespace warmroute
