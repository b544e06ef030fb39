#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "placement/auto/load_board.h"
#include "placement/auto/tuning.h"
#include "placement/policy.h"
#include "placement/settings.h"

namespace warmroute {

class KvIndex;
class PrefixIndex;

// What policies are made from. The indexes serve every pool, and outlive a reload.
struct PolicyContext {
  PolicySettings settings;
  std::shared_ptr<PrefixIndex> prefix_index;  // never null
  std::shared_ptr<KvIndex> kv_index;
  std::shared_ptr<LoadBoards> load_boards = LoadBoards::of_process();  // never null
  automatic::Tuning tuning;
};

struct PolicyEntry {
  std::string_view name;  // as --routing-logic takes it
  // A policy copies what it needs from the context.
  std::unique_ptr<Policy> (*make)(const PolicyContext& context, std::string_view model);
  std::string_view summary;            // how it chooses, in a sentence, for the console
  bool is_lmcache_controller = false;  // even if no LMCache flag is given
  bool may_hold_requests = false;
};

std::span<const PolicyEntry> policy_table();

// Null if there is none of that name.
const PolicyEntry* find_policy(std::string_view name);

}  // namespace warmroute
