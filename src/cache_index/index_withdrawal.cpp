// KvIndex: taking back the estimate of a prompt that an engine failed or refused.

#include "cache_index/index_state.h"

namespace warmroute {

void KvIndex::withdraw(const PromptKeys& keys, const Engine& engine, uint32_t kept_tokens) {
  auto lock = state_->writing();
  const EngineState* target = state_->find(engine);
  if (target == nullptr) return;
  for (RankCache* cache : target->caches) {
    const BlockChain* chain = keys.chain_of(cache->block_tokens);
    if (chain == nullptr) continue;
    uint32_t kept_blocks = kept_tokens / cache->block_tokens;
    // In this order no run is freed before it is visited, since a run outlives its children.
    for (BlockSpan span : state_->tree.find(chain->hashes)) {
      for (; kept_blocks > 0 && span.mask != 0; --kept_blocks) span.mask &= span.mask - 1;
      span.mask &= state_->tree.held(cache->view.id(), span.run).estimated;
      if (span.mask != 0) cache->view.erase_estimates(span);
    }
  }
}

}  // namespace warmroute
