#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "cache_index/block_tree.h"
#include "cache_index/index.h"
#include "lib/base/clock.h"

namespace warmroute {

// What one cache holds in the tree: the blocks that its events announced, and our estimates.
// An estimate is either pending, and expires, or kept until newer ones push it out.
class CacheView {
 public:
  // `total_blocks` sums the blocks of every view.
  CacheView(BlockTree& tree, HolderId id, size_t& total_blocks);
  ~CacheView();

  // Takes all its blocks out of the tree, as its last act. Others may use the tree during `pause`.
  void leave_tree(const std::function<void()>& pause);

  HolderId id() const { return id_; }
  const BlocksHeld& counts() const { return counts_; }

  // An announcement replaces the estimate of a block in GPU memory. A removal erases it.
  void add(BlockSpan span, Tier tier);
  void remove(BlockSpan span, Tier tier);

  // Estimates that the engine has the blocks along `path` that it has not announced.
  void keep(std::span<const BlockSpan> path);
  // The same until `expiry`, except that blocks which were kept stay so.
  void expect(std::span<const BlockSpan> path, TimePoint expiry);

  void erase_estimates(BlockSpan span);
  void expire(TimePoint now);
  // Drops the least recently used estimates, the ends of prompts first, as vLLM does.
  void trim_estimates(size_t most_kept, size_t most_pending);

 private:
  struct Ledger;

  void set_held(RunId run, const HeldMasks& before, const HeldMasks& after);
  void estimate(BlockSpan span, std::optional<TimePoint> expiry);

  BlockTree& tree_;
  const HolderId id_;
  size_t& total_blocks_;
  BlocksHeld counts_;
  std::unique_ptr<Ledger> ledger_;
};

}  // namespace warmroute
