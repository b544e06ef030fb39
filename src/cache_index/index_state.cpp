#include "cache_index/index_state.h"

#include <algorithm>
#include <bit>
#include <thread>

namespace warmroute {

uint32_t EngineState::wanted_block_tokens(const std::optional<EngineReport>& report) const {
  if (announced_block_tokens > 0) return announced_block_tokens;
  return report && report->block_tokens > 0 ? report->block_tokens : block_tokens;
}

KvIndex::State::State(KvIndexSettings index_settings)
    : settings(std::move(index_settings)), chunk_forms(warmroute::chunk_forms(settings.lmcache)) {}

EngineState* KvIndex::State::find(const Engine& engine) const {
  EngineState* found = engine.slot < engines.size() ? engines[engine.slot].get() : nullptr;
  return found != nullptr && found->engine->serial == engine.serial ? found : nullptr;
}

// Each name maps to one that sorts before it, so the loop ends.
std::string_view KvIndex::State::scope_of(std::string_view model) const {
  auto renamed = scopes.find(model);
  return renamed == scopes.end() ? model : scope_of(renamed->second);
}

// Short prompts make runs of a block or two, each of which takes the memory of five blocks.
size_t KvIndex::State::charged_blocks() const {
  constexpr size_t kBlocksPerRun = 5;
  return std::max(total_blocks, tree.run_count() * kBlocksPerRun) + chunks.size();
}

// The tree also keeps blocks that no engine holds, if they are ancestors of held blocks.
bool KvIndex::State::has_room() const {
  return charged_blocks() < settings.max_blocks && tree.size() / 2 < settings.max_blocks;
}

void KvIndex::State::apply_report(EngineState& engine) {
  std::optional<EngineReport> report = engine.engine->report();
  if (report) {
    if (report->kv_capacity_tokens > 0) engine.capacity_tokens = report->kv_capacity_tokens;
    engine.reported_ranks = std::clamp(report->ranks, 1U, kMaxRanks);
  }
  engine.ranks = std::max<uint32_t>(engine.reported_ranks, engine.ranks_seen.count());
  for (RankCache* cache : engine.caches) cache->engine_ranks = engine.ranks;
  uint32_t wanted = engine.wanted_block_tokens(report);
  if (std::exchange(engine.block_tokens, wanted) == wanted) return;
  for (RankCache* cache : engine.caches) {
    cache->view.trim_estimates(0, 0);
    if (!cache->rank) cache->block_tokens = wanted;
  }
}

RankCache& KvIndex::State::add_holder(const EngineState& engine, std::optional<uint32_t> rank,
                                      uint32_t block_tokens) {
  auto id =
      static_cast<HolderId>(std::find(caches.begin(), caches.end(), nullptr) - caches.begin());
  if (id == caches.size()) caches.emplace_back();
  caches[id].reset(new RankCache{engine.engine->slot, rank, block_tokens, engine.ranks,
                                 CacheView(tree, id, total_blocks)});
  return *caches[id];
}

RankCache& KvIndex::State::add_cache(EngineState& engine, std::optional<uint32_t> rank,
                                     uint32_t block_tokens) {
  return *engine.caches.emplace_back(&add_holder(engine, rank, block_tokens));
}

RankCache& KvIndex::State::cache_for_estimates(EngineState& engine, std::optional<uint32_t> rank) {
  for (RankCache* cache : engine.caches) {
    bool fits = engine.ranks == 1 || cache->rank == rank;
    if (fits && cache->block_tokens == engine.block_tokens && !cache->is_set_aside) return *cache;
  }
  return add_cache(engine, engine.ranks == 1 ? std::nullopt : rank, engine.block_tokens);
}

// Kept estimates share the engine's memory with the blocks that it has announced.
void KvIndex::State::trim_estimates(const EngineState& engine, RankCache& cache) const {
  size_t capacity = engine.capacity_tokens / cache.block_tokens;
  capacity = std::min(capacity, settings.max_blocks / engine_count);
  if (cache.rank) capacity /= engine.ranks;
  size_t unannounced = capacity - std::min(capacity, cache.view.counts().gpu);
  cache.view.trim_estimates(std::max(unannounced, capacity / 8), capacity);
}

void KvIndex::State::expire(TimePoint now) {
  for (; !expiries.empty() && expiries.front().first <= now; expiries.pop_front()) {
    const auto& engine = engines[expiries.front().second];
    if (!engine) continue;
    for (RankCache* cache : engine->caches) cache->view.expire(now);
  }
  next_expiry.store(expiries.empty() ? kNever : expiries.front().first, std::memory_order_relaxed);
}

void KvIndex::State::drop_caches(EngineState& engine, std::optional<uint32_t> rank) {
  auto is_dropped = [&](const RankCache* cache) {
    return !rank || !cache->rank || cache->rank == rank;
  };
  std::vector<std::unique_ptr<RankCache>> garbage;  // freed once the lock has been released
  auto lock = writing();
  std::erase_if(engine.announced, is_dropped);
  if (engine.announced.empty()) engine.announced_block_tokens = 0;
  const auto tail = std::ranges::partition(engine.caches, std::not_fn(is_dropped));
  std::vector dropped(tail.begin(), tail.end());
  for (RankCache* cache : tail) {
    for (const StateGroup& group : std::exchange(cache->groups, {}))
      dropped.push_back(group.states);
    cache->is_set_aside = true;
  }
  engine.caches.erase(tail.begin(), tail.end());
  for (RankCache* cache : dropped) {
    cache->view.leave_tree([&] {
      lock.unlock();
      std::this_thread::yield();  // or this thread would win the lock again
      lock.lock();
    });
    garbage.push_back(std::move(caches[cache->view.id()]));
  }
}

void KvIndex::State::drop_gpu_blocks(EngineState& engine, std::optional<uint32_t> rank) {
  constexpr size_t kNamesPerSlice = 1024;
  auto is_meant = [&](const RankCache* cache) { return !rank || cache->rank == rank; };
  auto has_offloaded = [&](const RankCache* cache) {
    return is_meant(cache) && !cache->offloaded.empty();
  };
  if (std::ranges::none_of(engine.announced, has_offloaded)) return drop_caches(engine, rank);
  auto empty_gpu = [&](RankCache& cache) {
    const std::vector<uint64_t> copies = cache.names.gpu_copies();
    for (size_t done = 0; done < copies.size(); done += kNamesPerSlice) {
      const auto rest = std::span(copies).subspan(done);
      remove_names(*this, cache, rest.first(std::min(rest.size(), kNamesPerSlice)), Tier::gpu);
    }
  };
  for (RankCache* cache : engine.announced) {
    if (!is_meant(cache)) continue;
    empty_gpu(*cache);
    for (const StateGroup& group : cache->groups) empty_gpu(*group.states);
  }
  auto lock = writing();
  for (RankCache* cache : engine.caches) {
    if (!cache->rank || is_meant(cache)) cache->view.trim_estimates(0, 0);
  }
}

void remove_names(KvIndex::State& state, RankCache& cache, std::span<const uint64_t> names,
                  Tier tier) {
  cache.names.prefetch(names);
  state.places.clear();
  state.spans.clear();
  for (uint64_t name : names) {
    NamedBlock* block = cache.names.find(name);
    if (block == nullptr || !block->remove_copy(tier)) continue;
    if (!block->is_in(tier)) state.places.push_back(block->place());
    if (!block->is_held()) cache.names.erase(*block);
  }
  if (state.places.empty()) return;
  auto lock = state.writing();
  change_places(state, cache, tier, Change::remove);
}

namespace {

void add_to_spans(std::vector<BlockSpan>& spans, BlockPlace place) {
  const uint64_t bit = uint64_t{1} << place.offset;
  if (spans.empty() || spans.back().run != place.run || (spans.back().mask & bit) != 0)
    spans.push_back({place.run});
  spans.back().mask |= bit;
}

}  // namespace

bool RankCache::remove_further_name(uint64_t hash, Tier tier) {
  auto& further = further_names(tier);
  const auto found = further.find(hash);
  if (found == further.end()) return false;
  if (--found->second == 0) further.erase(found);
  return true;
}

// A name must take back just what it marked, so all marks are laid again. The new ones go first,
// which keeps their runs in the tree.
void set_blocks_per_offload(KvIndex::State& state, RankCache& cache, uint32_t blocks) {
  const uint32_t before = cache.blocks_per_offload;
  if (before == blocks) return;
  state.places = cache.names.offloaded_places();
  auto lock = state.writing();
  for (auto [size, change] : {std::pair(blocks, Change::add), {before, Change::remove}}) {
    cache.blocks_per_offload = size;
    change_places(state, cache, Tier::cpu, change);
  }
  cache.blocks_per_offload = blocks;
}

void add_names(const BlockTree& tree, RankCache& cache, BlockSpan span, Tier tier) {
  const HeldMasks held = tree.held(cache.view.id(), span.run);
  for (uint64_t again = span.mask & (tier == Tier::gpu ? held.gpu : held.offloaded); again != 0;
       again &= again - 1) {
    ++cache.further_names(tier)[tree.hash_at(tree.place(span.run, std::countr_zero(again)))];
  }
  cache.view.add(span, tier);
}

void change_places(KvIndex::State& state, RankCache& cache, Tier tier, Change change) {
  const uint32_t blocks_per_name = tier == Tier::gpu ? 1 : cache.blocks_per_offload;
  const bool may_be_shared = change == Change::remove && !cache.further_names(tier).empty();
  state.spans.clear();
  for (std::optional<BlockPlace> place : state.places) {
    if (!state.tree.exists(*place)) continue;
    for (uint32_t count = 1; place; place = state.tree.before(*place), ++count) {
      if (!may_be_shared || !cache.remove_further_name(state.tree.hash_at(*place), tier))
        add_to_spans(state.spans, *place);
      if (count == blocks_per_name) break;
    }
  }
  for (BlockSpan span : state.spans) {
    change == Change::add ? add_names(state.tree, cache, span, tier)
                          : cache.view.remove(span, tier);
  }
}

void erase_all_estimates(EngineState& engine) {
  for (RankCache* cache : engine.caches) cache->view.trim_estimates(0, 0);
}

}  // namespace warmroute
