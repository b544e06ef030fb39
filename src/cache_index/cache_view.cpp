#include "cache_index/cache_view.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <bit>
#include <list>
#include <ranges>

namespace warmroute {
namespace {

// Blocks of one run that were last estimated together.
struct Estimate {
  BlockSpan span;
  std::optional<TimePoint> expiry;
};

struct EstimateQueue {
  std::list<Estimate> oldest_first;
  size_t blocks = 0;
};

uint64_t last_blocks(uint64_t mask, size_t count) {
  for (size_t extra = std::popcount(mask); extra > count; --extra) mask &= mask - 1;
  return mask;
}

}  // namespace

// Each estimated block is in exactly one Estimate.
struct CacheView::Ledger {
  using Estimates = absl::InlinedVector<std::list<Estimate>::iterator, 2>;

  absl::flat_hash_map<RunId, Estimates> by_run;  // every run that the view has blocks in
  EstimateQueue kept;
  EstimateQueue pending;

  EstimateQueue& queue_of(const Estimate& estimate) { return estimate.expiry ? pending : kept; }

  void add(const Estimate& estimate) {
    if (estimate.span.mask == 0) return;
    EstimateQueue& queue = queue_of(estimate);
    queue.blocks += std::popcount(estimate.span.mask);
    by_run[estimate.span.run].push_back(
        queue.oldest_first.insert(queue.oldest_first.end(), estimate));
  }

  // Returns those of the blocks that were kept.
  uint64_t take_out(BlockSpan span) {
    uint64_t were_kept = 0;
    Estimates& estimates = by_run[span.run];
    for (size_t i = estimates.size(); i-- > 0;) {
      auto estimate = estimates[i];
      uint64_t taken = estimate->span.mask & span.mask;
      EstimateQueue& queue = queue_of(*estimate);
      if (!estimate->expiry) were_kept |= taken;
      queue.blocks -= std::popcount(taken);
      estimate->span.mask &= ~taken;
      if (estimate->span.mask != 0) continue;
      queue.oldest_first.erase(estimate);
      estimates.erase(estimates.begin() + i);
    }
    return were_kept;
  }
};

CacheView::CacheView(BlockTree& tree, HolderId id, size_t& total_blocks)
    : tree_(tree), id_(id), total_blocks_(total_blocks), ledger_(std::make_unique<Ledger>()) {}

CacheView::~CacheView() = default;

void CacheView::leave_tree(const std::function<void()>& pause) {
  constexpr size_t kRunsPerSlice = 32;
  size_t done = 0;
  for (const auto& [run, estimates] : ledger_->by_run) {
    total_blocks_ -= std::popcount(tree_.held(id_, run).any());
    tree_.set_held(id_, run, {});
    if (++done % kRunsPerSlice == 0) pause();
  }
}

void CacheView::set_held(RunId run, const HeldMasks& before, const HeldMasks& after) {
  auto growth = [](uint64_t from, uint64_t to) { return std::popcount(to) - std::popcount(from); };
  counts_.gpu += growth(before.gpu, after.gpu);
  counts_.offloaded += growth(before.offloaded, after.offloaded);
  counts_.estimated += growth(before.estimated, after.estimated);
  total_blocks_ += growth(before.any(), after.any());
  if (uint64_t lost = before.estimated & ~after.estimated) ledger_->take_out({run, lost});
  if (after.any() == 0) {
    ledger_->by_run.erase(run);
  } else if (before.any() == 0) {
    ledger_->by_run.try_emplace(run);
  }
  tree_.set_held(id_, run, after);
}

void CacheView::add(BlockSpan span, Tier tier) {
  HeldMasks before = tree_.held(id_, span.run);
  HeldMasks after = before;
  (tier == Tier::gpu ? after.gpu : after.offloaded) |= span.mask;
  after.estimated &= ~after.gpu;
  set_held(span.run, before, after);
}

void CacheView::remove(BlockSpan span, Tier tier) {
  HeldMasks before = tree_.held(id_, span.run);
  HeldMasks after = before;
  (tier == Tier::gpu ? after.gpu : after.offloaded) &= ~span.mask;
  after.estimated &= ~span.mask;
  set_held(span.run, before, after);
}

void CacheView::erase_estimates(BlockSpan span) {
  HeldMasks before = tree_.held(id_, span.run);
  HeldMasks after = before;
  after.estimated &= ~span.mask;
  set_held(span.run, before, after);
}

void CacheView::estimate(BlockSpan span, std::optional<TimePoint> expiry) {
  HeldMasks before = tree_.held(id_, span.run);
  span.mask &= ~before.gpu;
  if (span.mask == 0) return;
  uint64_t were_kept = ledger_->take_out(span);
  uint64_t kept = expiry ? were_kept : span.mask;
  ledger_->add({{span.run, span.mask & ~kept}, expiry});
  ledger_->add({{span.run, kept}, std::nullopt});
  set_held(span.run, before, {before.gpu, before.offloaded, before.estimated | span.mask});
}

void CacheView::keep(std::span<const BlockSpan> path) {
  for (BlockSpan span : std::views::reverse(path)) estimate(span, std::nullopt);
}

// Estimates of the blocks before an announced one do not expire. Either they were cached before we
// subscribed, and will never be announced, or the engine is about to compute them, and will
// announce them.
void CacheView::expect(std::span<const BlockSpan> path, TimePoint expiry) {
  for (size_t i = path.size(); i-- > 0;) {
    BlockSpan span = path[i];
    uint64_t announced = tree_.held(id_, span.run).gpu & span.mask;
    uint64_t earlier = announced == 0 ? 0 : std::bit_floor(announced) - 1;
    estimate({span.run, span.mask & ~earlier}, expiry);
    if (announced == 0) continue;
    estimate({span.run, span.mask & earlier}, std::nullopt);
    keep(path.first(i));
    return;
  }
}

void CacheView::expire(TimePoint now) {
  const auto& pending = ledger_->pending.oldest_first;
  while (!pending.empty() && pending.front().expiry <= now) erase_estimates(pending.front().span);
}

void CacheView::trim_estimates(size_t most_kept, size_t most_pending) {
  auto trim = [this](const EstimateQueue& queue, size_t most) {
    while (queue.blocks > most) {
      BlockSpan oldest = queue.oldest_first.front().span;
      erase_estimates({oldest.run, last_blocks(oldest.mask, queue.blocks - most)});
    }
  };
  trim(ledger_->kept, most_kept);
  trim(ledger_->pending, most_pending);
}

}  // namespace warmroute
