// KvIndex: applying KV events.

#include <algorithm>
#include <bit>
#include <numeric>

#include "cache_index/index_state.h"
#include "cache_index/offload_ageing.h"

namespace warmroute {
namespace {

// Each size costs every request a pass over its tokens.
constexpr size_t kMostBlockSizesPerRank = 3;
constexpr uint32_t kMostBlocksPerOffload = 256;
// Fewer tokens say too little to be recognised in a prompt. Most such events are of decoding.
constexpr size_t kFewestRecognisedTokens = 32;

void erase_rankless_estimates(KvIndex::State& state, EngineState& engine) {
  if (state.spans.empty() || engine.ranks == 1 || engine.doubts_events) return;
  auto lock = state.writing();
  for (RankCache* cache : engine.caches) {
    if (cache->rank) continue;
    for (BlockSpan span : state.spans) cache->view.erase_estimates(span);
  }
}

RankCache* find_announced(const EngineState& engine, uint32_t rank, uint32_t block_tokens) {
  for (RankCache* cache : engine.announced) {
    if (cache->rank == rank && cache->block_tokens == block_tokens) return cache;
  }
  return nullptr;
}

// The cache for an event's blocks, which takes over the engine's estimates if it has one rank.
RankCache* cache_for(KvIndex::State& state, EngineState& engine, const StoredBlocks& blocks) {
  // A shorter block in GPU memory is the partial last block of a prompt.
  if (blocks.tier == Tier::gpu && blocks.block_tokens < engine.announced_block_tokens) {
    return nullptr;
  }
  bool resizes = blocks.tier == Tier::gpu && blocks.block_tokens != engine.announced_block_tokens;
  // So all that came before were such blocks.
  if (resizes && engine.announced_block_tokens > 0) state.drop_caches(engine, std::nullopt);
  RankCache* known = find_announced(engine, blocks.rank, blocks.block_tokens);
  if (known != nullptr && !resizes) return known;
  auto sizes = std::ranges::count(engine.announced, std::optional(blocks.rank), &RankCache::rank);
  if (known == nullptr && std::cmp_greater_equal(sizes, kMostBlockSizesPerRank)) return nullptr;

  auto lock = state.writing();
  if (resizes) engine.announced_block_tokens = blocks.block_tokens;
  engine.ranks_seen.set(blocks.rank);
  state.apply_report(engine);
  if (known != nullptr) return known;
  for (RankCache* cache : engine.caches) {
    bool fits = cache->rank ? cache->rank == blocks.rank : engine.ranks == 1;
    if (fits && cache->block_tokens == blocks.block_tokens && !engine.doubts_events) {
      cache->rank = blocks.rank;
      return engine.announced.emplace_back(cache);
    }
  }
  RankCache& added = state.add_cache(engine, blocks.rank, blocks.block_tokens);
  added.is_set_aside = engine.doubts_events;
  return engine.announced.emplace_back(&added);
}

// Counts another copy of each leading name that is known, and says how many there were.
size_t store_known(KvIndex::State& state, RankCache& cache, std::span<const uint64_t> names,
                   Tier tier) {
  state.places.clear();
  size_t count = 0;
  for (; count < names.size(); ++count) {
    NamedBlock* block = cache.names.find(names[count]);
    if (block == nullptr) break;
    if (!block->is_in(tier)) {
      if (tier != Tier::gpu) cache.offloaded.push_back(names[count]);
      state.places.push_back(block->place());
    }
    block->add_copy(tier);
  }
  if (!state.places.empty()) {
    auto lock = state.writing();
    change_places(state, cache, tier, Change::add);
  }
  return count;
}

// An event for a chunk of several blocks may name only the last, and not state its size. Chunks end
// at multiples of that size.
uint32_t blocks_per_chunk(const KvIndex::State& state, RankCache& cache,
                          const StoredBlocks& blocks) {
  if (blocks.block_tokens > 0) return blocks.block_tokens / cache.block_tokens;
  auto lock = state.reading();
  for (uint64_t name : blocks.names) {
    const NamedBlock* block = cache.offload_spacing == 1 ? nullptr : cache.names.find(name);
    if (block != nullptr && state.tree.exists(block->place()))
      cache.offload_spacing = std::gcd(cache.offload_spacing, state.tree.depth(block->place()));
  }
  return cache.offload_spacing;
}

void store_without_tokens(KvIndex::State& state, EngineState& engine, const StoredBlocks& blocks) {
  for (RankCache* cache : engine.announced) {
    if (cache->rank != blocks.rank) continue;
    const uint32_t chunk = blocks.tier == Tier::gpu ? 0 : blocks_per_chunk(state, *cache, blocks);
    if (chunk > 0 && chunk <= kMostBlocksPerOffload) set_blocks_per_offload(state, *cache, chunk);
    for (size_t next = 0; next < blocks.names.size(); ++next) {
      next += store_known(state, *cache, blocks.names.subspan(next), blocks.tier);
    }
    bound_offloaded(state, engine, *cache, blocks.names.size() * cache->blocks_per_offload);
  }
}

// What an event's first block follows.
struct Anchor {
  std::optional<BlockPlace> parent;
  uint64_t seed = 0;                      // if the blocks start a prompt
  std::span<const uint64_t> unannounced;  // the blocks before, if no event has told of them
};

// An engine never announces again what it cached before we subscribed, such as a system prompt,
// so the blocks after such a prefix have an unknown parent. Recent prompts supply that parent.
std::optional<Anchor> anchor_of(KvIndex::State& state, EngineState& engine, RankCache& cache,
                                const StoredBlocks& blocks, RecentPrompts& recent) {
  auto copy_recent = [&]() -> const RecentPrompts& {
    auto lock = state.reading();
    return recent = engine.recent;
  };
  if (blocks.parent) {
    if (NamedBlock* parent = cache.names.find(*blocks.parent)) return Anchor{parent->place()};
    if (blocks.names.size() * blocks.block_tokens < kFewestRecognisedTokens) return std::nullopt;
    auto before = copy_recent().find_before(blocks.block_tokens, blocks.contents);
    if (before.empty()) return std::nullopt;
    return Anchor{.unannounced = before};
  }
  std::string_view model = blocks.adapter.empty() ? engine.base_model : blocks.adapter;
  uint64_t seed = chain_seed(model, blocks.cache_salt, blocks.block_tokens);
  if (blocks.may_hide_salt || blocks.hides_adapter) {
    for (const BlockChain* sent :
         copy_recent().starting_with(blocks.block_tokens, blocks.contents)) {
      bool is_same_model = sent->unsalted_seed == seed;
      if (is_same_model != blocks.hides_adapter) return Anchor{.seed = sent->seed};
    }
  }
  if (blocks.hides_adapter || recent.may_hide_salt(blocks.block_tokens)) return std::nullopt;
  return Anchor{.seed = seed};
}

// Keeps the blocks before an event's as an estimate, except the last, whose name is now known.
BlockPlace adopt(KvIndex::State& state, RankCache& cache, std::span<const uint64_t> unannounced,
                 Tier tier) {
  state.tree.insert(std::nullopt, unannounced, state.spans);
  BlockSpan last = state.spans.back();
  cache.view.keep(state.spans);
  add_names(state.tree, cache, {last.run, std::bit_floor(last.mask)}, tier);
  return state.tree.place(last.run, std::bit_width(last.mask) - 1);
}

// Puts the blocks in the tree, and their places in `state.places`. Needs both locks.
void insert_blocks(KvIndex::State& state, RankCache& cache, const StoredBlocks& blocks,
                   const Anchor& anchor) {
  uint64_t hash = anchor.parent ? state.tree.hash_at(*anchor.parent) : anchor.seed;
  state.hashes.resize(blocks.contents.size());
  for (size_t i = 0; i < blocks.contents.size(); ++i) {
    state.hashes[i] = hash = chain_hash(hash, blocks.contents[i]);
  }
  state.tree.insert(anchor.parent, state.hashes, state.spans);
  state.places.clear();
  for (BlockSpan span : state.spans) {
    add_names(state.tree, cache, span, blocks.tier);
    BlockPlace place = state.tree.place(span.run, std::countr_zero(span.mask));
    for (int left = std::popcount(span.mask); left > 0; --left, ++place.offset) {
      state.places.push_back(place);
    }
  }
}

void store_new(KvIndex::State& state, EngineState& engine, RankCache& cache,
               const StoredBlocks& blocks) {
  auto is_full = [&] {
    auto lock = state.reading();
    return !state.has_room();
  };
  if (blocks.tier == Tier::gpu && is_full()) give_way_to_gpu(state, blocks.names.size());
  RecentPrompts recent;
  std::optional<Anchor> anchor = anchor_of(state, engine, cache, blocks, recent);
  if (!anchor) return engine.unplaced_blocks.add(blocks.names.size());
  {
    auto lock = state.writing();
    if (anchor->parent && !state.tree.exists(*anchor->parent)) {
      return engine.unplaced_blocks.add(blocks.names.size());
    }
    if (!state.has_room() || cache.names.size() >= state.settings.max_blocks) {
      return state.refused_blocks.add(blocks.names.size());
    }
    if (!anchor->unannounced.empty()) {
      anchor->parent = adopt(state, cache, anchor->unannounced, blocks.tier);
    }
    insert_blocks(state, cache, blocks, *anchor);
    state.apply_report(engine);
    if (cache.view.counts().estimated > 0) state.trim_estimates(engine, cache);
  }
  if (!anchor->unannounced.empty()) cache.names.add(*blocks.parent, *anchor->parent, blocks.tier);
  for (size_t i = 0; i < state.places.size(); ++i) {
    // Past a hole that eviction left, a block may only be another copy under its old name.
    const NamedBlock* known =
        cache.further_names(blocks.tier).empty() ? nullptr : cache.names.find(blocks.names[i]);
    if (known != nullptr && known->is_in(blocks.tier))
      cache.remove_further_name(state.hashes[i], blocks.tier);
    cache.names.add(blocks.names[i], state.places[i], blocks.tier);
  }
  if (blocks.tier == Tier::gpu) return;
  if (!anchor->unannounced.empty()) cache.offloaded.push_back(*blocks.parent);
  cache.offloaded.insert(cache.offloaded.end(), blocks.names.begin(), blocks.names.end());
}

}  // namespace

void KvIndex::set_events_live(const Engine& engine, bool live) {
  auto lock = state_->writing();
  if (EngineState* target = state_->find(engine)) target->events_live = live;
}

void KvIndex::store(const Engine& engine, const StoredBlocks& blocks) {
  std::lock_guard feed_lock(state_->feed_mutex);
  EngineState* target = state_->find(engine);
  if (target == nullptr || blocks.names.empty() || blocks.rank >= kMaxRanks) return;
  target->stores.add();
  if (blocks.contents.empty()) return store_without_tokens(*state_, *target, blocks);
  if (blocks.contents.size() != blocks.names.size() || blocks.block_tokens == 0) return;
  RankCache* cache = cache_for(*state_, *target, blocks);
  if (cache == nullptr) return;

  cache->names.prefetch(blocks.names);
  size_t known = store_known(*state_, *cache, blocks.names, blocks.tier);

  StoredBlocks rest = blocks;
  rest.names = blocks.names.subspan(known);
  rest.contents = blocks.contents.subspan(known);
  if (known > 0) rest.parent = blocks.names[known - 1];
  if (!rest.names.empty()) store_new(*state_, *target, *cache, rest);
  bound_offloaded(*state_, *target, *cache, blocks.names.size());
}

void KvIndex::remove(const Engine& engine, std::span<const uint64_t> names, Tier tier,
                     uint32_t rank) {
  std::lock_guard feed_lock(state_->feed_mutex);
  EngineState* target = state_->find(engine);
  if (target == nullptr) return;
  for (RankCache* cache : target->announced) {
    if (cache->rank != rank) continue;
    remove_names(*state_, *cache, names, tier);
    erase_rankless_estimates(*state_, *target);
  }
}

void KvIndex::clear(const Engine& engine, uint32_t rank) {
  std::lock_guard feed_lock(state_->feed_mutex);
  if (EngineState* target = state_->find(engine)) state_->drop_caches(*target, rank);
}

void KvIndex::clear_gpu(const Engine& engine, uint32_t rank) {
  std::lock_guard feed_lock(state_->feed_mutex);
  if (EngineState* target = state_->find(engine)) state_->drop_gpu_blocks(*target, rank);
}

}  // namespace warmroute
