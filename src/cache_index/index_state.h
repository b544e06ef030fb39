#pragma once

#include <atomic>
#include <bitset>
#include <deque>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <unordered_map>

#include "cache_index/block_names.h"
#include "cache_index/block_tree.h"
#include "cache_index/brief_mutex.h"
#include "cache_index/cache_view.h"
#include "cache_index/chunk_hash.h"
#include "cache_index/chunk_table.h"
#include "cache_index/index.h"
#include "cache_index/recent_prompts.h"
#include "lib/telemetry/metrics.h"

// The insides of KvIndex, shared by its source files.
namespace warmroute {

struct RankCache;

// See GroupStates. Lengths are in blocks of the full-attention cache.
struct StateGroup {
  uint32_t number = 0;
  RankCache* states = nullptr;
  uint32_t stride = 1;  // a hit ends at a multiple of this
  uint32_t window = 1;  // the states, a stride apart, that it needs up to its end
};

// One rank's blocks of one size.
struct RankCache {
  EngineSlot slot = 0;
  std::optional<uint32_t> rank;  // empty for estimates when the engine chose the rank
  uint32_t block_tokens = 0;
  uint32_t engine_ranks = 1;  // a copy, which spares lookups a cache miss
  CacheView view;
  bool is_set_aside = false;  // lookups pass it over: it holds a group's states, or is in doubt
  std::vector<StateGroup> groups;   // of a hybrid model; changed under both locks
  uint32_t blocks_per_offload = 1;  // an offloaded name stands for the blocks that end at it
  // Under the feed lock.
  BlockNames names;
  std::deque<uint64_t> offloaded;  // names, oldest first; some may have been removed since
  uint32_t offload_spacing = 0;    // the greatest common divisor of their depths, in blocks
                                   // By a block's hash, the names past the first that hold it.
                                   // Prompts that part within an offloaded
  // chunk have a chunk each, and under EAGLE a block's name also depends on the token after it.
  std::unordered_map<uint64_t, uint32_t> further_gpu_names;
  std::unordered_map<uint64_t, uint32_t> further_offloaded_names;

  auto& further_names(Tier tier) {
    return tier == Tier::gpu ? further_gpu_names : further_offloaded_names;
  }
  // False if the block had none.
  bool remove_further_name(uint64_t hash, Tier tier);
};

struct LmcacheState {
  bool live = false;
  std::optional<size_t> form;  // of the hash, once a chunk of ours was seen there
  // Until then, the evidence that the hash cannot be reproduced.
  uint32_t prompts_sent = 0;
  uint32_t admitting_prompts = 0;  // those of them that were followed by new chunks
  bool unmatchable = false;
};

struct EngineState {
  std::shared_ptr<Engine> engine;
  std::string base_model;
  std::vector<RankCache*> caches;
  std::vector<RankCache*> announced;  // under the feed lock: the caches that events describe
  RecentPrompts recent;

  uint32_t block_tokens = 0;            // of estimates
  uint32_t announced_block_tokens = 0;  // of the GPU tier; 0 before its first event
  uint64_t capacity_tokens = 0;
  uint32_t reported_ranks = 1;
  std::atomic<uint32_t> ranks = 1;  // changed under the main lock
  std::bitset<kMaxRanks> ranks_seen;
  bool events_live = false;
  bool doubts_events = false;  // changed under both locks
  LmcacheState lmcache;

  struct {
    std::mutex mutex;  // taken after the index's own locks
    EventAudit score;
    SharedPromptKeys prompt;  // the one whose events are awaited
    TimePoint computed_at;
    uint64_t stores_before = 0;
  } audit;

  Counter stores;
  Counter predicted_tokens;
  Counter reported_tokens;
  Counter unplaced_blocks;

  bool uses_events() const { return events_live && !doubts_events; }
  bool is_fed() const { return uses_events() || (lmcache.live && !lmcache.unmatchable); }
  uint32_t wanted_block_tokens(const std::optional<EngineReport>& report) const;
};

// Two locks, taken in this order. The feed lock covers the tables of names, so that the slow part
// of applying an event keeps no lookup waiting. The main lock covers the rest. Engines are added
// and caches destroyed only under both.
struct KvIndex::State {
  explicit State(KvIndexSettings index_settings);

  auto reading() const { return std::shared_lock(main_mutex); }
  auto writing() { return std::unique_lock(main_mutex); }

  EngineState* find(const Engine& engine) const;
  // What counts against max_blocks.
  size_t charged_blocks() const;
  bool has_room() const;
  std::string_view scope_of(std::string_view model) const;

  // These need the main lock for writing.
  void apply_report(EngineState& engine);
  RankCache& add_holder(const EngineState& engine, std::optional<uint32_t> rank,
                        uint32_t block_tokens);
  RankCache& add_cache(EngineState& engine, std::optional<uint32_t> rank, uint32_t block_tokens);
  RankCache& cache_for_estimates(EngineState& engine, std::optional<uint32_t> rank);
  void trim_estimates(const EngineState& engine, RankCache& cache) const;
  void expire(TimePoint now);
  void look_for_chunk_form(EngineState& engine) const;
  // This needs the feed lock, and takes the main lock for a slice of the work at a time. Without a
  // rank it drops every cache.
  void drop_caches(EngineState& engine, std::optional<uint32_t> rank);
  // The same, but offloaded blocks stay.
  void drop_gpu_blocks(EngineState& engine, std::optional<uint32_t> rank);

  const KvIndexSettings settings;
  const std::vector<ChunkForm> chunk_forms;

  std::mutex feed_mutex;
  mutable BriefMutex main_mutex;

  BlockTree tree;
  size_t total_blocks = 0;
  ChunkTable chunks;
  std::vector<std::unique_ptr<RankCache>> caches;     // by holder; may be null
  std::vector<std::unique_ptr<EngineState>> engines;  // by slot; may be null
  size_t engine_count = 0;
  StringMap<std::string> scopes;  // for a model that is filed under another of its names

  std::deque<std::pair<TimePoint, EngineSlot>> expiries;
  std::atomic<TimePoint> next_expiry = kNever;
  Counter refused_blocks;

  // Scratch space under the feed lock.
  std::vector<uint64_t> hashes;
  std::vector<BlockPlace> places;
  std::vector<BlockSpan> spans;
};

enum class Change { add, remove };

// Each of these blocks has a name that is new to the tier. Needs both locks.
void add_names(const BlockTree& tree, RankCache& cache, BlockSpan span, Tier tier);
// Applies a change to the blocks at `state.places`. Needs both locks.
void change_places(KvIndex::State& state, RankCache& cache, Tier tier, Change change);

// Needs the feed lock.
void set_blocks_per_offload(KvIndex::State& state, RankCache& cache, uint32_t blocks);

// Takes one copy of each name from a tier. Needs the feed lock, and leaves the blocks that went in
// `state.spans`.
void remove_names(KvIndex::State& state, RankCache& cache, std::span<const uint64_t> names,
                  Tier tier);

void erase_all_estimates(EngineState& engine);

// These two need the main lock for reading.
void audit_events(const KvIndex::State& state, EngineState& engine, const SharedPromptKeys& keys,
                  uint32_t predicted_tokens, std::optional<uint32_t> cached_tokens, TimePoint now);
// The most of the first `blocks` of `path` that a hybrid model can reuse.
uint32_t reusable_blocks(const BlockTree& tree, const RankCache& cache,
                         std::span<const BlockSpan> path, uint32_t blocks, bool only_on_gpu);

}  // namespace warmroute
