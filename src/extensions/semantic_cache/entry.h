#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "extensions/semantic_cache/digest.h"
#include "extensions/semantic_cache/embedding.h"

namespace warmroute::semantic {

struct Entry {
  Digest id;  // `id` and `scope` come from Question
  Digest scope;
  Embedding embedding;
  std::string answer;
  int64_t created_unix_ms = 0;
};

struct RankedEntry {
  std::shared_ptr<const Entry> entry;
  int64_t last_use = 0;  // a later one is greater
};

// Changes that are not saved yet. Drops are applied first.
struct Changes {
  bool empty() const { return dropped.empty() && added.empty() && used.empty(); }

  std::vector<Digest> dropped;
  std::vector<RankedEntry> added;
  std::vector<RankedEntry> used;
};

}  // namespace warmroute::semantic
