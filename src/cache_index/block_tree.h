#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace warmroute {

using HolderId = uint32_t;
using RunId = uint32_t;

// One bit for each block of a run.
struct HeldMasks {
  uint64_t gpu = 0;
  uint64_t offloaded = 0;
  uint64_t estimated = 0;

  uint64_t any() const { return gpu | offloaded | estimated; }
};

// Some blocks of one run.
struct BlockSpan {
  RunId run = 0;
  uint64_t mask = 0;
};

// One block. The generation tells it from a block of a later run with the same id.
struct BlockPlace {
  RunId run = 0;
  uint8_t offset = 0;
  uint8_t generation = 0;
};

// How many of a prompt's first blocks one holder has.
struct Reach {
  HolderId holder = 0;
  uint32_t blocks = 0;
  uint32_t gpu_blocks = 0;  // estimates count as these
};

// Every block that anyone holds, as a tree of runs of up to 64 consecutive blocks. A run lists
// its holders with a bit for each block, so a lookup takes one step for each run and holder, and
// is exact even where eviction has left holes. A prompt that departs from the middle of a run
// starts a new one; runs are never split. A run lives while it has a holder or a child.
// Not thread-safe, except for const calls.
class BlockTree {
 public:
  BlockTree();
  ~BlockTree();

  // Blocks in the tree, held or not.
  size_t size() const;
  size_t run_count() const;

  // Every holder that has the first of the chained `hashes`. True if some holder's blocks
  // include a whole earlier prompt that is shorter than this one.
  bool reach(std::span<const uint64_t> hashes, std::vector<Reach>& out) const;
  // The spans of as many of the first `hashes` as are in the tree.
  std::vector<BlockSpan> find(std::span<const uint64_t> hashes) const;
  // The spans of all `hashes`, which follow `parent` or start a prompt. The caller must give the
  // last span a holder before it takes any holder away.
  void insert(std::optional<BlockPlace> parent, std::span<const uint64_t> hashes,
              std::vector<BlockSpan>& out);

  void mark_end_of_prompt(BlockSpan last_span);

  HeldMasks held(HolderId holder, RunId run) const;
  void set_held(HolderId holder, RunId run, const HeldMasks& masks);

  BlockPlace place(RunId run, int offset) const;
  bool exists(BlockPlace place) const;
  uint64_t hash_at(BlockPlace place) const;
  std::optional<BlockPlace> before(BlockPlace place) const;
  // The blocks from its prompt's start up to it, with itself.
  uint32_t depth(BlockPlace place) const;

 private:
  struct Runs;
  std::unique_ptr<Runs> runs_;
};

}  // namespace warmroute
