#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "lib/async/worker_pool.h"
#include "lib/base/health_warning.h"
#include "lib/base/result.h"

namespace warmroute {

// Files that are applied together at start and whenever their text changes. Text is compared, so
// a Secret that swaps its symlink is noticed. If new text is refused, the old stays in force.
class WatchedFiles {
 public:
  // Given one text per path, off the loops.
  using Apply = std::function<Result<>(const std::vector<std::string>&)>;

  WatchedFiles(std::vector<std::string> paths, Apply apply)
      : paths_(std::move(paths)), apply_(std::move(apply)) {}

  // Blocks.
  Result<> load();
  Task<> run(Cancellation& stop);

  // Any thread. Why the files on disk are not those in force.
  std::optional<std::string> warning() const { return warning_.get(); }

 private:
  Result<std::vector<std::string>> read() const;
  void poll();

  const std::vector<std::string> paths_;
  const Apply apply_;
  Result<std::vector<std::string>> last_read_;
  bool last_read_is_applied_ = true;
  HealthWarning warning_;
  WorkerPool reader_{"files", 1, 1};
};

}  // namespace warmroute
