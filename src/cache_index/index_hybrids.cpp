// KvIndex: the sliding-window and Mamba states of hybrid models. Each group's states are a holder
// of their own in the tree, with a bit on each full-attention block that a state ends with.

#include <algorithm>
#include <bit>

#include "cache_index/index_state.h"
#include "cache_index/offload_ageing.h"

namespace warmroute {
namespace {

// Models have up to about ten, and each costs every lookup a pass.
constexpr size_t kMostStateGroups = 32;

uint32_t divide_up(uint64_t number, uint32_t divisor) { return (number + divisor - 1) / divisor; }

RankCache* full_attention_cache(const EngineState& engine, uint32_t rank) {
  for (RankCache* cache : engine.announced) {
    if (cache->rank == rank && cache->block_tokens == engine.announced_block_tokens) return cache;
  }
  return nullptr;
}

StateGroup* find_group(RankCache& cache, uint32_t number) {
  const auto found = std::ranges::find(cache.groups, number, &StateGroup::number);
  return found == cache.groups.end() ? nullptr : &*found;
}

// Events of the GPU tier state a group's shape. States that end between two full-attention blocks
// have no known name, so the others stand for them.
StateGroup* add_group(KvIndex::State& state, const EngineState& engine, RankCache& cache,
                      const GroupStates& states) {
  if (states.block_tokens == 0 || cache.groups.size() == kMostStateGroups) return nullptr;
  const uint32_t stride = divide_up(states.block_tokens, cache.block_tokens);
  const uint64_t window_tokens =
      uint64_t{divide_up(std::max(states.window_tokens, 2U) - 1, states.block_tokens)} *
      states.block_tokens;
  auto lock = state.writing();
  RankCache& holder = state.add_holder(engine, cache.rank, cache.block_tokens);
  holder.is_set_aside = true;
  return &cache.groups.emplace_back(states.group, &holder, stride,
                                    divide_up(window_tokens, stride * cache.block_tokens));
}

// Reads one group's bits along a path, from its end backwards.
class StateCursor {
 public:
  StateCursor(const BlockTree& tree, const RankCache& cache, const StateGroup& group,
              std::span<const BlockSpan> path, bool only_on_gpu)
      : tree_(tree), cache_(cache), group_(group), path_(path), only_on_gpu_(only_on_gpu) {
    for (BlockSpan span : path) start_ += std::popcount(span.mask);
  }

  // The greatest length up to `most` that ends with a state, or 0. `most` must never rise.
  uint32_t last_state(uint32_t most) {
    for (;; step_back(most)) {
      if (most > start_) {
        const uint32_t count = most - start_;
        const uint64_t held = count < 64 ? held_ & ((uint64_t{1} << count) - 1) : held_;
        if (held != 0) return start_ + std::bit_width(held);
      }
      if (path_.empty()) return 0;
    }
  }

 private:
  // What is only estimated is taken to have all its states.
  void step_back(uint32_t most) {
    const BlockSpan span = path_.back();
    path_ = path_.first(path_.size() - 1);
    start_ -= std::popcount(span.mask);
    if (start_ >= most) return;
    const HeldMasks states = tree_.held(group_.states->view.id(), span.run);
    held_ = span.mask & (states.gpu | (only_on_gpu_ ? 0 : states.offloaded) |
                         tree_.held(cache_.view.id(), span.run).estimated);
  }

  const BlockTree& tree_;
  const RankCache& cache_;
  const StateGroup& group_;
  std::span<const BlockSpan> path_;  // before the present span
  const bool only_on_gpu_;
  uint32_t start_ = 0;  // of the present span, in blocks
  uint64_t held_ = 0;
};

// A window that reaches back to the prompt's start is whole too.
uint32_t last_whole_window(StateCursor cursor, const StateGroup& group, uint32_t most) {
  uint32_t end = most - most % group.stride;
  for (uint32_t at = end; at > 0 && (end - at) / group.stride < group.window;) {
    const uint32_t found = cursor.last_state(at);
    at = found == at ? at - group.stride : end = found - found % group.stride;
  }
  return end;
}

}  // namespace

uint32_t reusable_blocks(const BlockTree& tree, const RankCache& cache,
                         std::span<const BlockSpan> path, uint32_t blocks, bool only_on_gpu) {
  // Each group may shorten the hit, and those before it must then agree again.
  for (size_t agreed = 0, turn = 0; agreed < cache.groups.size() && blocks > 0; ++turn) {
    const StateGroup& group = cache.groups[turn % cache.groups.size()];
    const uint32_t end = last_whole_window({tree, cache, group, path, only_on_gpu}, group, blocks);
    agreed = std::exchange(blocks, end) == end ? agreed + 1 : 1;
  }
  return blocks;
}

void KvIndex::store_states(const Engine& engine, const GroupStates& states) {
  std::lock_guard feed_lock(state_->feed_mutex);
  const EngineState* target = state_->find(engine);
  RankCache* cache = target != nullptr ? full_attention_cache(*target, states.rank) : nullptr;
  if (cache == nullptr) return;
  const StateGroup* group = find_group(*cache, states.group);
  if (group == nullptr) group = add_group(*state_, *target, *cache, states);
  if (group == nullptr) return;

  RankCache& holder = *group->states;
  set_blocks_per_offload(*state_, holder, group->window > 1 ? cache->blocks_per_offload : 1);
  state_->places.clear();
  for (uint64_t name : states.names) {
    const NamedBlock* known = holder.names.find(name);
    const NamedBlock* block = known != nullptr ? known : cache->names.find(name);
    if (block == nullptr || holder.names.size() >= settings().max_blocks) continue;
    const BlockPlace place = block->place();
    if (known == nullptr || !known->is_in(states.tier)) {
      if (states.tier != Tier::gpu) holder.offloaded.push_back(name);
      state_->places.push_back(place);
    }
    holder.names.add(name, place, states.tier);
  }
  if (state_->places.empty()) return;
  {
    auto lock = state_->writing();
    change_places(*state_, holder, states.tier, Change::add);
  }
  bound_offloaded(*state_, *target, holder, states.names.size() * holder.blocks_per_offload);
}

void KvIndex::remove_states(const Engine& engine, const GroupStates& states) {
  std::lock_guard feed_lock(state_->feed_mutex);
  const EngineState* target = state_->find(engine);
  RankCache* cache = target != nullptr ? full_attention_cache(*target, states.rank) : nullptr;
  if (const StateGroup* group = cache != nullptr ? find_group(*cache, states.group) : nullptr)
    remove_names(*state_, *group->states, states.names, states.tier);
}

}  // namespace warmroute
