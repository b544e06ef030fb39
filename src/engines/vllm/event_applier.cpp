#include "engines/vllm/event_applier.h"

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
  uint32_t rank = batch.rank().value_or(own_rank_);
  if (rank_count_ > 1 && rank >= rank_count_) rank = own_rank_;
  for (const KvEvent& event : batch.events()) {
    if (event.kind == KvEvent::Kind::cleared) {
      index_.clear(*engine_, rank);
    } else if (!is_in_indexed_group(event)) {
      continue;
    } else if (event.kind == KvEvent::Kind::removed) {
      index_.remove(*engine_, event.blocks.names, event.blocks.tier, rank);
    } else {
      StoredBlocks blocks = event.blocks;
      blocks.rank = rank;
      ranks_seen_.set(rank);
      index_.store(*engine_, blocks);
    }
  }
  return batch.malformed_events() == 0;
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
