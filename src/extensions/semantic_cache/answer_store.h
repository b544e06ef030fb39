#pragma once

#include <functional>

#include "extensions/semantic_cache/answer_index.h"
#include "extensions/semantic_cache/entry_file.h"
#include "lib/async/worker_pool.h"
#include "lib/base/health_warning.h"

namespace warmroute::semantic {

// The index on a thread of its own, and the file on another, so that no lookup waits for the disk.
class AnswerStore {
 public:
  explicit AnswerStore(const SemanticCacheLimits& limits) : index_(limits) {}

  // These two are for the control loop. Without a folder nothing is saved.
  Task<Result<>> load(std::string folder);
  // Saves what changed each second, and once more after `stop`.
  Task<> run(Cancellation& stop);

  // These are for any loop. One that is late, or finds the queue full, misses.
  Task<std::optional<Hit>> find_identical(Digest id, TimePoint deadline);
  Task<std::optional<Hit>> find_nearest(Digest scope, Embedding embedding, double threshold,
                                        TimePoint deadline);
  // `answer` is called off the loop, and may give nothing to add.
  void add(Entry entry, std::function<std::optional<std::string>()> answer);

  const AnswerIndex& figures() const { return index_; }
  std::optional<std::string> warning() const { return warning_.get(); }

 private:
  Task<> tidy();
  Task<bool> save();

  AnswerIndex index_;
  std::unique_ptr<EntryFile> file_;
  Changes unsaved_;
  HealthWarning warning_;
  // Last, since they use the others.
  WorkerPool index_thread_{"semantic-index", 1, 256};
  WorkerPool file_thread_{"semantic-file", 1, 1};
};

}  // namespace warmroute::semantic
