#include "cache_index/block_tree.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <array>
#include <bit>
#include <deque>

namespace warmroute {
namespace {

constexpr size_t kRunBlocks = 64;
constexpr size_t kCacheLineBytes = 64;
constexpr size_t kCrowd = 12;
constexpr size_t kShards = 128;
constexpr RunId kNoRun = ~RunId{0};

struct Holding {
  HolderId holder;
  HeldMasks masks;
};

// How many of a run's first blocks a holder has.
struct Lead {
  uint8_t anywhere = 0;
  uint8_t on_gpu = 0;
};

struct Run {
  std::vector<uint64_t> hashes;              // empty while the run is unused
  absl::InlinedVector<Holding, 1> holdings;  // sorted by holder
  // Indexed by holder when a run has many holders, so a lookup reads a sixteenth of the memory.
  std::vector<Lead> leads;
  uint64_t prompt_ends = 0;
  RunId parent = kNoRun;
  uint32_t children = 0;
  uint8_t parent_offset = 0;
  uint8_t generation = 0;
};

constexpr uint64_t mask_of(size_t first, size_t count) {
  return (count == kRunBlocks ? ~uint64_t{0} : (uint64_t{1} << count) - 1) << first;
}

// Hashes are chained, so two chains that differ once differ from there on.
size_t common_length(std::span<const uint64_t> a, std::span<const uint64_t> b) {
  size_t most = std::min(a.size(), b.size());
  if (most == 0 || a[most - 1] == b[most - 1]) return most;
  return std::ranges::mismatch(a, b).in1 - a.begin();
}

template <class Holdings>
auto position_of(Holdings& holdings, HolderId holder) {
  return std::ranges::lower_bound(holdings, holder, {}, &Holding::holder);
}

HeldMasks masks_in(const Run& run, HolderId holder) {
  const auto* found = position_of(run.holdings, holder);
  return found != run.holdings.end() && found->holder == holder ? found->masks : HeldMasks{};
}

Lead lead_of(const HeldMasks& masks) {
  return {static_cast<uint8_t>(std::countr_one(masks.any())),
          static_cast<uint8_t>(std::countr_one(masks.gpu | masks.estimated))};
}

void update_leads(Run& run, HolderId holder, const HeldMasks& masks) {
  auto set = [&run](HolderId id, const HeldMasks& held) {
    if (id >= run.leads.size()) run.leads.resize(id + 1);
    run.leads[id] = lead_of(held);
  };
  if (run.holdings.size() < kCrowd / 2) {
    run.leads = std::vector<Lead>();
  } else if (!run.leads.empty()) {
    set(holder, masks);
  } else if (run.holdings.size() >= kCrowd) {
    for (const Holding& holding : run.holdings) set(holding.holder, holding.masks);
  }
}

// A holder that has every block so far.
struct Contender {
  HolderId holder;
  uint32_t gpu_blocks = UINT32_MAX;  // until a block is found that is not in GPU memory
};

// Takes the contenders `length` blocks further, and moves those that fall short to `stopped`.
template <class LeadOf>
void advance(std::vector<Contender>& contenders, uint32_t depth, uint32_t length,
             std::vector<Reach>& stopped, LeadOf lead_of_holder) {
  Contender* going_on = contenders.data();
  for (Contender contender : contenders) {
    Lead lead = lead_of_holder(contender.holder);
    if (lead.on_gpu < length) [[unlikely]] {
      contender.gpu_blocks = std::min(contender.gpu_blocks, depth + lead.on_gpu);
      if (lead.anywhere < length) {
        uint32_t blocks = depth + lead.anywhere;
        if (blocks > 0) stopped.push_back({contender.holder, blocks, contender.gpu_blocks});
        continue;
      }
    }
    *going_on++ = contender;
  }
  contenders.resize(going_on - contenders.data());
}

}  // namespace

struct BlockTree::Runs {
  std::deque<Run> all;
  std::vector<RunId> unused;
  // In shards, since growing one large table would keep lookups waiting for milliseconds.
  std::array<absl::flat_hash_map<uint64_t, RunId>, kShards> by_first_hash;
  size_t blocks = 0;

  RunId starting_with(uint64_t hash) const {
    const auto& shard = by_first_hash[hash % kShards];
    auto found = shard.find(hash);
    return found == shard.end() ? kNoRun : found->second;
  }

  // A walk waits for memory several times in each run. Most runs are full, so where the next ones
  // start can be guessed, and their memory asked for all at once. Gives the blocks covered.
  size_t prefetch(std::span<const uint64_t> hashes) const {
    std::array<const Run*, 32> runs;
    size_t most = std::min(runs.size(), (hashes.size() + kRunBlocks - 1) / kRunBlocks);
    size_t count = 0;
    for (; count < most; ++count) {
      RunId id = starting_with(hashes[count * kRunBlocks]);
      if (id == kNoRun) break;
      runs[count] = &all[id];
      __builtin_prefetch(runs[count]);
      __builtin_prefetch(&runs[count]->leads);
    }
    for (const Run* run : std::span(runs).first(count)) {
      __builtin_prefetch(&run->hashes.back());
      for (size_t i = 0; i < run->leads.size(); i += kCacheLineBytes / sizeof(Lead)) {
        __builtin_prefetch(&run->leads[i]);
      }
    }
    return count * kRunBlocks;
  }

  // Calls visit(id, run, blocks in common) along the path of `hashes` while it returns true.
  template <class Visitor>
  void walk(std::span<const uint64_t> hashes, Visitor visit) const {
    for (size_t prefetched = 0; !hashes.empty();) {
      if (prefetched == 0) prefetched = prefetch(hashes);
      RunId id = starting_with(hashes.front());
      if (id == kNoRun) return;
      const Run& run = all[id];
      size_t length = common_length(run.hashes, hashes);
      if (!visit(id, run, static_cast<uint32_t>(length))) return;
      hashes = hashes.subspan(length);
      prefetched = length == kRunBlocks ? prefetched - length : 0;
    }
  }

  RunId create(uint64_t first_hash, RunId parent, size_t parent_offset) {
    if (unused.empty()) {
      unused.push_back(static_cast<RunId>(all.size()));
      all.emplace_back();
    }
    RunId id = unused.back();
    unused.pop_back();
    all[id].parent = parent;
    all[id].parent_offset = static_cast<uint8_t>(parent_offset);
    if (parent != kNoRun) ++all[parent].children;
    by_first_hash[first_hash % kShards].emplace(first_hash, id);
    return id;
  }

  size_t append(Run& run, std::span<const uint64_t> hashes) {
    size_t count = std::min(hashes.size(), kRunBlocks - run.hashes.size());
    size_t needed = run.hashes.size() + count;
    // Decoding adds a block at a time; doubling would leave most of that room unused.
    if (needed > run.hashes.capacity()) run.hashes.reserve((needed + 7) / 8 * 8);
    run.hashes.insert(run.hashes.end(), hashes.begin(), hashes.begin() + count);
    blocks += count;
    return count;
  }

  void release_if_unneeded(RunId id) {
    while (id != kNoRun && all[id].holdings.empty() && all[id].children == 0) {
      Run& run = all[id];
      by_first_hash[run.hashes.front() % kShards].erase(run.hashes.front());
      blocks -= run.hashes.size();
      run.hashes = std::vector<uint64_t>();
      run.holdings.shrink_to_fit();
      run.prompt_ends = 0;
      ++run.generation;
      unused.push_back(id);
      id = run.parent;
      if (id != kNoRun) --all[id].children;
    }
  }
};

BlockTree::BlockTree() : runs_(std::make_unique<Runs>()) {}
BlockTree::~BlockTree() = default;

size_t BlockTree::size() const { return runs_->blocks; }

size_t BlockTree::run_count() const { return runs_->all.size() - runs_->unused.size(); }

bool BlockTree::reach(std::span<const uint64_t> hashes, std::vector<Reach>& out) const {
  thread_local std::vector<Contender> contenders;
  contenders.clear();
  out.clear();
  uint32_t depth = 0;
  size_t first_prompt_end = hashes.size();
  runs_->walk(hashes, [&](RunId, const Run& run, uint32_t length) {
    if (uint64_t ends = run.prompt_ends & mask_of(0, length)) {
      first_prompt_end = std::min<size_t>(first_prompt_end, depth + std::countr_zero(ends) + 1);
    }
    if (depth == 0) {
      for (const Holding& holding : run.holdings) contenders.push_back({holding.holder});
    }
    if (!run.leads.empty()) {
      std::span<const Lead> leads = run.leads;
      advance(contenders, depth, length, out,
              [leads](HolderId holder) { return holder < leads.size() ? leads[holder] : Lead{}; });
    } else {
      advance(contenders, depth, length, out,
              [&run](HolderId holder) { return lead_of(masks_in(run, holder)); });
    }
    depth += length;
    return !contenders.empty();
  });
  for (auto [holder, gpu_blocks] : contenders) {
    out.push_back({holder, depth, std::min(gpu_blocks, depth)});
  }
  return first_prompt_end < hashes.size() &&
         std::ranges::any_of(out, [&](Reach reach) { return reach.blocks >= first_prompt_end; });
}

void BlockTree::mark_end_of_prompt(BlockSpan last_span) {
  runs_->all[last_span.run].prompt_ends |= std::bit_floor(last_span.mask);
}

std::vector<BlockSpan> BlockTree::find(std::span<const uint64_t> hashes) const {
  std::vector<BlockSpan> spans;
  runs_->walk(hashes, [&](RunId id, const Run&, uint32_t length) {
    spans.push_back({id, mask_of(0, length)});
    return true;
  });
  return spans;
}

void BlockTree::insert(std::optional<BlockPlace> parent, std::span<const uint64_t> hashes,
                       std::vector<BlockSpan>& out) {
  out.clear();
  RunId id = parent ? parent->run : kNoRun;
  size_t next = parent ? parent->offset + 1 : 0;
  while (!hashes.empty()) {
    size_t count = 0;
    if (id != kNoRun) count = common_length(std::span(runs_->all[id].hashes).subspan(next), hashes);
    if (count == 0) {
      if (RunId branch = runs_->starting_with(hashes.front()); branch != kNoRun) {
        id = branch;
        next = 0;
        continue;
      }
      if (id == kNoRun || next == kRunBlocks || next < runs_->all[id].hashes.size()) {
        id = runs_->create(hashes.front(), id, next - 1);
        next = 0;
      }
      count = runs_->append(runs_->all[id], hashes);
    }
    if (out.empty() || out.back().run != id) out.push_back({id});
    out.back().mask |= mask_of(next, count);
    next += count;
    hashes = hashes.subspan(count);
  }
}

HeldMasks BlockTree::held(HolderId holder, RunId run) const {
  return masks_in(runs_->all[run], holder);
}

void BlockTree::set_held(HolderId holder, RunId run, const HeldMasks& masks) {
  auto& holdings = runs_->all[run].holdings;
  auto* found = position_of(holdings, holder);
  if (found == holdings.end() || found->holder != holder) {
    if (masks.any() == 0) return;
    holdings.insert(found, {holder, masks});
  } else if (masks.any() != 0) {
    found->masks = masks;
  } else {
    holdings.erase(found);
  }
  update_leads(runs_->all[run], holder, masks);
  runs_->release_if_unneeded(run);
}

BlockPlace BlockTree::place(RunId run, int offset) const {
  return {run, static_cast<uint8_t>(offset), runs_->all[run].generation};
}

bool BlockTree::exists(BlockPlace place) const {
  const Run& run = runs_->all[place.run];
  return run.generation == place.generation && place.offset < run.hashes.size();
}

uint64_t BlockTree::hash_at(BlockPlace place) const {
  return runs_->all[place.run].hashes[place.offset];
}

uint32_t BlockTree::depth(BlockPlace place) const {
  uint32_t blocks = place.offset + 1;
  for (const Run* run = &runs_->all[place.run]; run->parent != kNoRun;
       run = &runs_->all[run->parent]) {
    blocks += run->parent_offset + 1;
  }
  return blocks;
}

std::optional<BlockPlace> BlockTree::before(BlockPlace block) const {
  if (block.offset > 0) return place(block.run, block.offset - 1);
  const Run& run = runs_->all[block.run];
  if (run.parent == kNoRun) return std::nullopt;
  return place(run.parent, run.parent_offset);
}

}  // namespace warmroute
