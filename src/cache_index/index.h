#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "cache_index/event_audit.h"
#include "cache_index/match_detail.h"
#include "cache_index/prompt_keys.h"
#include "cache_index/settings.h"
#include "fleet/snapshot.h"
#include "lib/base/clock.h"
#include "lib/base/memory_budget.h"

namespace warmroute {

class MetricsWriter;

enum class Tier { gpu, cpu, storage };

inline constexpr uint32_t kMaxRanks = 256;
inline constexpr uint32_t kMaxGroups = 256;

// Consecutive blocks that an engine has cached. A name is the engine's own hash of a block.
struct StoredBlocks {
  std::span<const uint64_t> names;
  // For each name, content_hash of its tokens. Empty when known blocks reach another tier.
  std::span<const uint64_t> contents;
  std::optional<uint64_t> parent;  // the name of the block before; empty at a prompt's start
  uint32_t block_tokens = 0;
  Tier tier = Tier::gpu;
  uint32_t rank = 0;
  std::string_view adapter;  // empty for the base model
  std::string_view cache_salt;
  // Old engines leave out the salt or the adapter's name. These are then taken from recent prompts.
  bool may_hide_salt = false;
  bool hides_adapter = false;
};

// Blocks of a hybrid model's sliding-window or Mamba layers. A hit can end only where each such
// group still has its state. They have the names of the full-attention blocks that they end with.
struct GroupStates {
  uint32_t group = 0;
  std::span<const uint64_t> names;
  uint32_t block_tokens = 0;   // 0 if it is not stated
  uint32_t window_tokens = 0;  // 0 if only the last block is needed
  Tier tier = Tier::gpu;
  uint32_t rank = 0;
};

// Blocks of one engine, by how the index knows of them.
struct BlocksHeld {
  size_t gpu = 0;
  size_t offloaded = 0;
  size_t estimated = 0;
  size_t lmcache_chunks = 0;

  bool operator==(const BlocksHeld&) const = default;
};

// Which engine holds which prompt prefix, from the engines' feeds and from where prompts were
// sent. It does no I/O and reads no clock. Every call is for any thread, and ignores an engine
// that is not in the latest snapshot.
class KvIndex {
 public:
  explicit KvIndex(KvIndexSettings settings = {});
  ~KvIndex();

  const KvIndexSettings& settings() const;

  // Forgets engines that left or fell asleep, and the estimates of those that were ejected.
  void follow(const SharedSnapshot& snapshot);

  SharedPromptKeys keys_for(const FleetModel& served, std::string_view cache_salt,
                            std::span<const uint32_t> tokens) const;

  // Fills both by slot: how many of the prompt's first tokens each engine holds, and where.
  // True if the prompt extends one that was sent earlier, as a conversation's next turn does.
  bool look_up(const PromptKeys& keys, TimePoint now, std::vector<uint32_t>& matched,
               std::vector<MatchDetail>& details);

  // The prompt was sent to this engine, which will soon hold it.
  void remember(const SharedPromptKeys& keys, const Engine& engine, std::optional<uint32_t> rank,
                TimePoint now);
  // The engine has computed the prompt, and may have said how much of it was cached.
  void confirm(const SharedPromptKeys& prompt, const Engine& engine, uint32_t predicted_tokens,
               std::optional<uint32_t> reported_tokens, TimePoint now);
  // The engine did not compute the prompt. Drops the estimates past its first `kept_tokens`.
  void withdraw(const PromptKeys& keys, const Engine& engine, uint32_t kept_tokens);
  // Drops the estimates that nothing confirmed in time. A lookup does this too.
  void expire(TimePoint now);

  // KV events. While they are live, an estimate that nothing confirms soon expires.
  void set_events_live(const Engine& engine, bool live);
  void store(const Engine& engine, const StoredBlocks& blocks);
  void remove(const Engine& engine, std::span<const uint64_t> names, Tier tier = Tier::gpu,
              uint32_t rank = 0);
  // Forgets the rank's blocks and estimates.
  void clear(const Engine& engine, uint32_t rank = 0);
  // The same, but offloaded blocks stay. They are announced only once.
  void clear_gpu(const Engine& engine, uint32_t rank = 0);
  void store_states(const Engine& engine, const GroupStates& states);
  void remove_states(const Engine& engine, const GroupStates& states);
  // Sets the engine's events aside for estimates, or takes them up again, by how they have compared
  // with its replies. Gives the reason while they are set aside.
  std::optional<EventDoubt> review_events(const Engine& engine);

  // LMCache's chunks. A chunk is held until it has been evicted as often as it was admitted.
  void set_lmcache_live(const Engine& engine, bool live);
  void admit_chunks(const Engine& engine, std::span<const uint64_t> keys);
  void evict_chunks(const Engine& engine, std::span<const uint64_t> keys);
  void forget_estimates(const Engine& engine);

  // Whether a live feed says what the engine holds.
  bool is_fed(const Engine& engine) const;
  BlocksHeld blocks_held(const Engine& engine) const;
  MemoryUse memory() const;
  void write_metrics(MetricsWriter& out) const;

  struct State;

 private:
  std::unique_ptr<State> state_;
};

// The name that an engine's blocks are filed under when its events name no adapter. Empty while
// it is not known what the engine serves.
std::string_view base_model_of(const EngineSpec& spec);

}  // namespace warmroute
