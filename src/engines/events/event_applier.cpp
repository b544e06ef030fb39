#include "engines/events/event_applier.h"

#include "engines/dialect.h"

namespace warmroute {

EventApplier::EventApplier(KvIndex& index, std::shared_ptr<Engine> engine, uint32_t rank)
    : index_(index), engine_(std::move(engine)), own_rank_(rank) {}

bool EventApplier::is_in_indexed_group(const KvEvent& event) {
  bool is_partial = event.attention == KvEvent::Attention::partial;
  if (!event.group) return !is_partial;
  if (*event.group >= partial_groups_.size()) return false;
  if (is_partial) {
    // Before vLLM 0.22 a group's kind shows only when it first skips blocks.
    if (group_ == event.group) reset();
    partial_groups_.set(*event.group);
  } else if (!group_ && !event.blocks.contents.empty() && !partial_groups_[*event.group]) {
    group_ = event.group;
  }
  return group_ == event.group;
}

bool EventApplier::apply(std::string_view payload) {
  thread_local EventBatch batch;
  if (!batch.decode(payload)) return false;
  const uint32_t rank = rank_count_ > 1 ? own_rank_ : batch.rank().value_or(own_rank_);
  const Dialect& dialect = dialect_of(*engine_);
  std::span<KvEvent> since_clear = batch.events();
  for (KvEvent& event : batch.events()) {
    if (!dialect.adjust(event)) continue;
    if (event.kind == KvEvent::Kind::cleared) {
      event.clears_every_tier ? index_.clear(*engine_, rank) : index_.clear_gpu(*engine_, rank);
      since_clear = batch.events().subspan(&event - batch.events().data());
    } else if (!is_in_indexed_group(event)) {
      continue;
    } else if (event.kind == KvEvent::Kind::removed) {
      index_.remove(*engine_, event.blocks.names, event.blocks.tier, rank);
    } else {
      event.blocks.rank = rank;
      ranks_seen_.set(rank);
      index_.store(*engine_, event.blocks);
    }
  }
  if (group_ && partial_groups_.any()) apply_states(since_clear, rank);
  return batch.malformed_events() == 0;
}

// A state is placed by its name in the indexed group, whose event may come later in the batch.
void EventApplier::apply_states(std::span<const KvEvent> events, uint32_t rank) {
  for (const KvEvent& event : events) {
    if (!event.group || *event.group >= kMaxGroups || !partial_groups_[*event.group]) continue;
    const GroupStates states{.group = static_cast<uint32_t>(*event.group),
                             .names = event.blocks.names,
                             .block_tokens = event.blocks.block_tokens,
                             .window_tokens = event.window_tokens,
                             .tier = event.blocks.tier,
                             .rank = rank};
    if (event.kind == KvEvent::Kind::stored) index_.store_states(*engine_, states);
    if (event.kind == KvEvent::Kind::removed) index_.remove_states(*engine_, states);
  }
}

void EventApplier::reset() {
  ranks_seen_.set(own_rank_);
  for (uint32_t rank = 0; rank < kMaxRanks; ++rank) {
    if (ranks_seen_[rank]) index_.clear(*engine_, rank);
  }
  ranks_seen_.reset();
  group_.reset();
  partial_groups_.reset();
}

}  // namespace warmroute
