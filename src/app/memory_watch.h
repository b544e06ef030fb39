#pragma once

#include <atomic>

#include "cache_index/index.h"
#include "lib/async/worker_pool.h"
#include "lib/base/memory_budget.h"
#include "tokenizer/tokenizers.h"

namespace warmroute {

// Follows the resident memory, and gives up more and more as that nears the limit.
class MemoryWatch {
 public:
  // `limit` may be 0, for none.
  MemoryWatch(size_t limit, MemoryBudget& bodies, Tokenizers& tokenizers, const KvIndex& index,
              WorkerPool& workers)
      : limit_(limit), bodies_(bodies), tokenizers_(tokenizers), index_(index), workers_(workers) {}

  // Control loop.
  Task<> run(Cancellation& stop);
  // Any thread.
  void write_metrics(MetricsWriter& out) const;

 private:
  const size_t limit_;
  MemoryBudget& bodies_;
  Tokenizers& tokenizers_;
  const KvIndex& index_;
  WorkerPool& workers_;
  std::atomic<size_t> pressure_ = 0;  // how many steps have been taken
};

}  // namespace warmroute
