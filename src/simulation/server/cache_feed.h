#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "simulation/server/job.h"

namespace warmroute::sim {

struct StoredBlocks {
  const Job& job;
  std::span<const uint64_t> hashes;
  std::optional<uint64_t> parent_hash;  // none at the start of a prompt
  std::span<const uint32_t> tokens;
};

// Tells the outside world what one rank has in its cache.
class CacheFeed {
 public:
  virtual ~CacheFeed() = default;

  virtual void on_stored(const StoredBlocks& /*blocks*/) {}
  virtual void on_removed(std::span<const uint64_t> /*hashes*/) {}
  virtual void on_cleared() {}
  virtual void on_prefilled(const Job& /*job*/) {}
  // A step has ended: sends what was gathered.
  virtual void flush() = 0;
};

}  // namespace warmroute::sim
