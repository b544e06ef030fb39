#pragma once

#include "cache_index/index_state.h"

// Several offloading tiers announce what they store and never what they drop. So their blocks are
// forgotten by age. All of this needs the feed lock, and takes the main lock.
namespace warmroute {

// Forgets the cache's oldest offloaded blocks, about `blocks` at most, while it has more than its
// part of half of the index.
void bound_offloaded(KvIndex::State& state, const EngineState& engine, RankCache& cache,
                     size_t blocks);

// Forgets about `blocks` of the cache that has most offloaded.
void give_way_to_gpu(KvIndex::State& state, size_t blocks);

}  // namespace warmroute
