#include "cache_index/offload_ageing.h"

#include <algorithm>

namespace warmroute {
namespace {

size_t offloaded_in(const RankCache& cache) {
  return cache.offloaded.size() * cache.blocks_per_offload;
}

void forget_oldest(KvIndex::State& state, RankCache& cache, size_t blocks) {
  state.places.clear();
  for (size_t left = std::min(blocks / cache.blocks_per_offload + 1, cache.offloaded.size());
       left > 0; --left) {
    const uint64_t name = cache.offloaded.front();
    cache.offloaded.pop_front();
    NamedBlock* block = cache.names.find(name);
    if (block == nullptr || !block->is_offloaded()) continue;
    // One that is also on the GPU is in use, and takes no room of its own.
    if (block->gpu_copies > 0) {
      cache.offloaded.push_back(name);
      continue;
    }
    state.places.push_back(block->place());
    cache.names.erase(*block);
  }
  auto lock = state.writing();
  change_places(state, cache, Tier::storage, Change::remove);
}

}  // namespace

void bound_offloaded(KvIndex::State& state, const EngineState& engine, RankCache& cache,
                     size_t blocks) {
  const size_t most = state.settings.max_blocks / 2 / state.engine_count / engine.announced.size();
  const size_t held = offloaded_in(cache);
  if (held > most) forget_oldest(state, cache, std::min(held - most - 1, 2 * blocks));
}

void give_way_to_gpu(KvIndex::State& state, size_t blocks) {
  RankCache* fullest = nullptr;
  for (const auto& engine : state.engines) {
    if (!engine) continue;
    for (RankCache* cache : engine->announced) {
      if (fullest == nullptr || offloaded_in(*cache) > offloaded_in(*fullest)) fullest = cache;
    }
  }
  if (fullest != nullptr && !fullest->offloaded.empty()) forget_oldest(state, *fullest, 2 * blocks);
}

}  // namespace warmroute
