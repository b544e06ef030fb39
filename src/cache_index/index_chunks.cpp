// KvIndex: applying what LMCache's workers report.

#include <algorithm>
#include <bit>

#include "cache_index/index_state.h"
#include "lib/telemetry/log.h"

namespace warmroute {
namespace {

// After this many prompts whose new chunks matched none of our keys, we cannot reproduce the hash.
constexpr uint32_t kPromptsThatProveMismatch = 5;

void note_admission(EngineState& engine) {
  LmcacheState& lmcache = engine.lmcache;
  if (lmcache.form || lmcache.unmatchable || std::exchange(lmcache.prompts_sent, 0) == 0) return;
  if (++lmcache.admitting_prompts < kPromptsThatProveMismatch) return;
  lmcache.unmatchable = true;
  log::warning(
      "The LMCache chunk keys of {} cannot be reproduced, so it is routed by estimate. Give the "
      "engine a fixed PYTHONHASHSEED, and match it with --lmcache-hash-seed, "
      "--lmcache-hash-algorithm and --lmcache-chunk-size",
      engine.engine->url);
}

void erase_estimates_from(KvIndex::State& state, RankCache& cache, const PromptKeys& keys,
                          size_t first_token) {
  const BlockChain* chain = keys.chain_of(cache.block_tokens);
  if (chain == nullptr || cache.view.counts().estimated == 0) return;
  size_t staying = first_token / cache.block_tokens;
  for (BlockSpan span : state.tree.find(chain->hashes)) {
    size_t length = std::popcount(span.mask);
    if (staying < length) cache.view.erase_estimates({span.run, span.mask >> staying << staying});
    staying -= std::min(staying, length);
  }
}

// Estimates are of blocks, and only the recent prompts say which blocks a chunk has.
void erase_estimates_of(KvIndex::State& state, EngineState& engine, std::vector<uint64_t> evicted) {
  std::ranges::sort(evicted);
  for (const SharedPromptKeys& keys : engine.recent.all()) {
    if (keys->chunk_chains.empty()) continue;
    const auto& chunks = keys->chunk_chains[*engine.lmcache.form];
    auto gone = std::ranges::find_if(
        chunks, [&](uint64_t key) { return std::ranges::binary_search(evicted, key); });
    if (gone == chunks.end()) continue;
    size_t first_token = (gone - chunks.begin()) * state.settings.lmcache.chunk_tokens;
    for (RankCache* cache : engine.caches) erase_estimates_from(state, *cache, *keys, first_token);
  }
}

}  // namespace

void KvIndex::State::look_for_chunk_form(EngineState& engine) const {
  if (engine.lmcache.form) return;
  for (const SharedPromptKeys& keys : engine.recent.all()) {
    for (size_t form = 0; form < keys->chunk_chains.size(); ++form) {
      if (chunks.holds(engine.engine->slot, keys->chunk_chains[form].front())) {
        engine.lmcache.form = form;
        engine.lmcache.unmatchable = false;
        return;
      }
    }
  }
}

void KvIndex::set_lmcache_live(const Engine& engine, bool live) {
  auto lock = state_->writing();
  EngineState* target = state_->find(engine);
  if (target != nullptr && target->lmcache.live != live) target->lmcache = {.live = live};
}

void KvIndex::admit_chunks(const Engine& engine, std::span<const uint64_t> keys) {
  auto lock = state_->writing();
  EngineState* target = state_->find(engine);
  if (target == nullptr || keys.empty()) return;
  for (uint64_t key : keys) {
    if (state_->has_room() || state_->chunks.holds(engine.slot, key)) {
      state_->chunks.admit(engine.slot, key);
    } else {
      state_->refused_blocks.add();
    }
  }
  state_->look_for_chunk_form(*target);
  note_admission(*target);
}

void KvIndex::evict_chunks(const Engine& engine, std::span<const uint64_t> keys) {
  auto lock = state_->writing();
  EngineState* target = state_->find(engine);
  if (target == nullptr) return;
  std::vector<uint64_t> evicted;
  for (uint64_t key : keys) {
    if (state_->chunks.evict(engine.slot, key)) evicted.push_back(key);
  }
  // Where the engine's own events are live, they say what its GPU holds.
  if (!evicted.empty() && target->lmcache.form && !target->events_live) {
    erase_estimates_of(*state_, *target, std::move(evicted));
  }
}

}  // namespace warmroute
