// KvIndex: from a prompt to who holds it.

#include <algorithm>

#include "cache_index/index_state.h"

namespace warmroute {
namespace {

// Hashing runs on a serving loop.
constexpr size_t kMostTokensHashed = 1 << 20;

struct RankMatch {
  EngineSlot slot;
  uint32_t rank;
  uint32_t tokens;
};

void add_block_size(std::vector<BlockChain>& chains, uint32_t block_tokens) {
  if (std::ranges::find(chains, block_tokens, &BlockChain::block_tokens) == chains.end()) {
    chains.push_back({block_tokens});
  }
}

// `of_engine` is sorted by tokens, most first. The prompt's hash breaks a tie.
std::optional<uint32_t> best_rank(std::span<const RankMatch> of_engine, uint32_t ranks,
                                  uint64_t prompt_hash) {
  size_t tied = std::ranges::count(of_engine, of_engine.front().tokens, &RankMatch::tokens);
  if (tied >= ranks) return std::nullopt;
  return of_engine[prompt_hash % tied].rank;
}

void choose_ranks(std::vector<RankMatch>& matches, uint64_t prompt_hash,
                  std::vector<MatchDetail>& details) {
  std::ranges::sort(matches, [](const RankMatch& a, const RankMatch& b) {
    return std::tie(a.slot, b.tokens, a.rank) < std::tie(b.slot, a.tokens, b.rank);
  });
  for (auto first = matches.begin(); first != matches.end();) {
    EngineSlot slot = first->slot;
    auto last = std::find_if(first, matches.end(), [&](auto& other) { return other.slot != slot; });
    details[slot].rank = best_rank({first, last}, details[slot].ranks, prompt_hash);
    first = last;
  }
}

// `most_blocks` leaves out the prompt's last token, which an engine always computes.
void cut_to_states(const BlockTree& tree, const RankCache& cache, std::span<const BlockSpan> path,
                   uint32_t most_blocks, Reach& reach) {
  reach.gpu_blocks =
      reusable_blocks(tree, cache, path, std::min(reach.gpu_blocks, most_blocks), true);
  reach.blocks =
      cache.view.counts().offloaded == 0
          ? reach.gpu_blocks
          : reusable_blocks(tree, cache, path, std::min(reach.blocks, most_blocks), false);
}

bool match_blocks(const KvIndex::State& state, const PromptKeys& keys,
                  std::vector<uint32_t>& matched, std::vector<MatchDetail>& details) {
  thread_local std::vector<Reach> reaches;
  std::vector<RankMatch> rank_matches;
  uint64_t prompt_hash = 0;
  bool extends_a_prompt = false;
  for (const BlockChain& chain : keys.chains) {
    if (chain.hashes.empty()) continue;
    prompt_hash = chain.hashes.back();
    extends_a_prompt |= state.tree.reach(chain.hashes, reaches);
    std::vector<BlockSpan> path;
    for (Reach reach : reaches) {
      const RankCache& cache = *state.caches[reach.holder];
      if (cache.is_set_aside) continue;
      // An engine loads only whole chunks.
      if (reach.blocks > reach.gpu_blocks) {
        reach.blocks =
            std::max(reach.gpu_blocks, reach.blocks - reach.blocks % cache.blocks_per_offload);
      }
      if (!cache.groups.empty()) {
        if (path.empty()) path = state.tree.find(chain.hashes);
        cut_to_states(state.tree, cache, path, (keys.tokens - 1) / chain.block_tokens, reach);
      }
      uint32_t tokens = reach.blocks * chain.block_tokens;
      MatchDetail& detail = details[cache.slot];
      matched[cache.slot] = std::max(matched[cache.slot], tokens);
      detail.gpu_tokens = std::max(detail.gpu_tokens, reach.gpu_blocks * chain.block_tokens);
      detail.ranks = cache.engine_ranks;
      if (detail.ranks > 1 && cache.rank && tokens > 0)
        rank_matches.push_back({cache.slot, *cache.rank, tokens});
    }
  }
  choose_ranks(rank_matches, prompt_hash, details);
  return extends_a_prompt;
}

void match_chunks(const KvIndex::State& state, const PromptKeys& keys,
                  std::vector<uint32_t>& matched) {
  thread_local std::vector<uint32_t> chunks_by_slot;
  for (const auto& chain : keys.chunk_chains) {
    if (!state.chunks.reach(chain, chunks_by_slot)) continue;
    for (size_t slot = 0; slot < chunks_by_slot.size(); ++slot) {
      uint32_t tokens = chunks_by_slot[slot] * state.settings.lmcache.chunk_tokens;
      matched[slot] = std::max(matched[slot], std::min(tokens, keys.tokens));
    }
  }
}

}  // namespace

SharedPromptKeys KvIndex::keys_for(const FleetModel& served, std::string_view cache_salt,
                                   std::span<const uint32_t> tokens) const {
  tokens = tokens.first(std::min(tokens.size(), kMostTokensHashed));
  auto keys = std::make_shared<PromptKeys>();
  keys->tokens = static_cast<uint32_t>(tokens.size());
  bool has_lmcache = false;
  {
    auto lock = state_->reading();
    for (const Candidate& candidate : *served.candidates) {
      const EngineState* engine = state_->find(*candidate.engine);
      if (engine == nullptr) continue;
      has_lmcache |= engine->lmcache.live;
      add_block_size(keys->chains, engine->wanted_block_tokens(candidate.engine->report()));
      for (const RankCache* cache : engine->caches) {
        if (cache->rank) add_block_size(keys->chains, cache->block_tokens);
      }
    }
    std::string_view scope = state_->scope_of(served.model.name);
    for (BlockChain& chain : keys->chains) {
      chain.seed = chain_seed(scope, cache_salt, chain.block_tokens);
      chain.unsalted_seed = chain_seed(scope, "", chain.block_tokens);
    }
  }
  for (BlockChain& chain : keys->chains) {
    chain.hashes = chain_of_tokens(chain.seed, chain.block_tokens, tokens).hashes;
  }
  // LMCache's keys leave out the salt and the adapter, so they would match across both.
  if (has_lmcache && cache_salt.empty() && served.model.parent.empty() && !tokens.empty()) {
    const ChunkSettings& lmcache = state_->settings.lmcache;
    keys->chunk_chains =
        chunk_keys(lmcache.algorithm, lmcache.chunk_tokens, state_->chunk_forms, tokens);
  }
  return keys;
}

bool KvIndex::look_up(const PromptKeys& keys, TimePoint now, std::vector<uint32_t>& matched,
                      std::vector<MatchDetail>& details) {
  expire(now);
  auto lock = state_->reading();
  matched.assign(state_->engines.size(), 0);
  details.assign(state_->engines.size(), {});
  match_chunks(*state_, keys, matched);
  return match_blocks(*state_, keys, matched, details);
}

}  // namespace warmroute
