#pragma once

#include <numeric>
#include <string>
#include <vector>

#include "cache_index/index.h"
#include "fleet/fleet.h"
#include "lib/telemetry/log.h"

namespace warmroute {

using TokenList = std::vector<uint32_t>;

inline TokenList tokens_from(uint32_t first, size_t count) {
  TokenList tokens(count);
  std::iota(tokens.begin(), tokens.end(), first);
  return tokens;
}

inline TokenList operator+(TokenList head, const TokenList& tail) {
  head.insert(head.end(), tail.begin(), tail.end());
  return head;
}

// Engine 0 is http://10.0.0.1:8000, and so on.
inline std::vector<EngineSpec> engine_specs(size_t count,
                                            std::vector<ServedModel> models = {{"m"}}) {
  std::vector<EngineSpec> specs;
  for (size_t i = 1; i <= count; ++i) {
    specs.push_back({.url = "http://10.0.0." + std::to_string(i) + ":8000", .models = models});
  }
  return specs;
}

// A fleet, an index that follows it, and a clock.
struct IndexedFleet {
  explicit IndexedFleet(std::vector<EngineSpec> specs, KvIndexSettings settings = {})
      : index(std::make_shared<KvIndex>(std::move(settings))) {
    log::configure({.level = log::Level::error});
    fleet.observe([this](const SharedSnapshot& snapshot) { index->follow(snapshot); });
    fleet.set_membership({std::move(specs)});
  }

  Engine& engine(size_t position) const { return *fleet.snapshot()->members[position].engine; }

  SharedPromptKeys keys(const TokenList& tokens, std::string_view model = "m",
                        std::string_view salt = "") const {
    return index->keys_for(*fleet.snapshot()->find_model(model), salt, tokens);
  }

  // By slot. It also fills `details`.
  std::vector<uint32_t> matched(const TokenList& tokens, std::string_view model = "m",
                                std::string_view salt = "") {
    std::vector<uint32_t> by_slot;
    index->look_up(*keys(tokens, model, salt), now, by_slot, details);
    return by_slot;
  }

  void send(size_t position, const TokenList& tokens) const {
    index->remember(keys(tokens), engine(position), std::nullopt, now);
  }

  // The names that announce() gives the blocks of `tokens`.
  static std::vector<uint64_t> names_of(const TokenList& tokens, uint32_t block_tokens = 16) {
    return chain_of_tokens(7, block_tokens, tokens).hashes;
  }

  // An event for the blocks of `tokens` from `first_block` on.
  void announce(size_t position, const TokenList& tokens, StoredBlocks blocks = {},
                size_t first_block = 0) const {
    if (blocks.block_tokens == 0) blocks.block_tokens = 16;
    std::vector<uint64_t> names = names_of(tokens, blocks.block_tokens);
    std::vector<uint64_t> contents;
    for (size_t i = first_block; i < names.size(); ++i) {
      contents.push_back(content_hash({&tokens[i * blocks.block_tokens], blocks.block_tokens}));
    }
    blocks.names = std::span(names).subspan(first_block);
    blocks.contents = contents;
    if (first_block > 0) blocks.parent = names[first_block - 1];
    index->store(engine(position), blocks);
  }

  Fleet fleet;
  std::shared_ptr<KvIndex> index;
  TimePoint now;
  std::vector<MatchDetail> details;
};

}  // namespace warmroute
