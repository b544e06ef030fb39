#pragma once

#include <memory>
#include <type_traits>

#include "extensions/batches/settings.h"
#include "extensions/batches/store.h"
#include "lib/async/worker_pool.h"
#include "lib/base/result.h"

namespace warmroute::batches {

struct StorageError {
  std::string cause;
  bool is_busy = false;  // nothing is broken, and the same call may work soon
};

template <class T = void>
using Stored = Result<T, StorageError>;

// The way from any loop to the store and its files. A caller always waits for its work to end, so
// the work may hold references. What it throws becomes an error.
class Storage {
 public:
  explicit Storage(const BatchSettings& settings);

  Folder& folder() { return folder_; }
  const Folder& folder() const { return folder_; }

  // Blocks; before any other call. It is no error that another process has the folder: the store
  // is then opened by the first call that finds it free.
  Result<> open();

  // For work on the contents of files.
  template <class Work>
  auto with_disk(Work work) {
    return run_on(disk_threads_, std::move(work));
  }
  // No two of these run at once.
  template <class Work>
  auto with_store(Work work) {
    return run_on(store_thread_, [this, work = std::move(work)] { return work(store()); });
  }

 private:
  struct InUse {};

  template <class Work, class Value = std::invoke_result_t<Work&>>
  static Task<Stored<Value>> run_on(WorkerPool& pool, Work work) {
    auto outcome = co_await pool.run([&]() -> Stored<Value> {
      try {
        if constexpr (std::is_void_v<Value>) {
          work();
          return {};
        } else {
          return Stored<Value>(tl::in_place, work());
        }
      } catch (...) {
        return fail(current_error());
      }
    });
    if (!outcome) co_return fail(StorageError{"too many requests wait for the disk", true});
    co_return std::move(*outcome);
  }

  static StorageError current_error();
  Store& store();

  const Duration retention_;
  Folder folder_;
  std::unique_ptr<Store> store_;
  WorkerPool store_thread_;
  WorkerPool disk_threads_;
};

}  // namespace warmroute::batches
