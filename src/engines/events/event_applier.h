#pragma once

#include <bitset>
#include <memory>
#include <optional>
#include <string_view>

#include "cache_index/index.h"
#include "engines/events/event_batch.h"

namespace warmroute {

// Applies one publisher's batches to the index, in the order given.
class EventApplier {
 public:
  // `rank` is the publisher's, for batches that do not name theirs.
  EventApplier(KvIndex& index, std::shared_ptr<Engine> engine, uint32_t rank);

  // False if the batch, or an event in it, was malformed and skipped.
  bool apply(std::string_view payload);
  // Forgets all that the publisher announced, and the estimates beside it.
  void reset();

  // Batches name a rank within the whole deployment, which is not always one within this server.
  void set_rank_count(uint32_t count) { rank_count_ = count; }
  // False while all that the engine announces is of groups that cannot be indexed.
  bool is_usable() const { return group_ || partial_groups_.none(); }

 private:
  bool is_in_indexed_group(const KvEvent& event);
  void apply_states(std::span<const KvEvent> events, uint32_t rank);

  KvIndex& index_;
  const std::shared_ptr<Engine> engine_;
  const uint32_t own_rank_;
  uint32_t rank_count_ = 1;
  std::bitset<kMaxRanks> ranks_seen_;
  // A hybrid model announces each block once for each group of layers. One full-attention group is
  // indexed, and the partial groups say where in it a hit can end.
  std::optional<uint64_t> group_;
  std::bitset<kMaxGroups> partial_groups_;
};

}  // namespace warmroute
