#include "extensions/batches/storage.h"

#include <fmt/core.h>

#include <algorithm>

namespace warmroute::batches {
namespace {

constexpr size_t kDiskThreads = 2;
constexpr size_t kMaxQueuedDiskJobs = 4096;

}  // namespace

Storage::Storage(const BatchSettings& settings)
    : retention_(settings.retention),
      folder_(settings.storage_path, std::min<size_t>(settings.max_storage_bytes, INT64_MAX)),
      store_thread_("batch-store", 1, kMaxQueuedDiskJobs),
      disk_threads_("batch-disk", kDiskThreads, kMaxQueuedDiskJobs) {}

Result<> Storage::open() try {
  store_ = Store::open(folder_, retention_);
  return {};
} catch (const std::exception& error) {
  return fail(
      fmt::format("--file-storage-path: cannot use '{}': {}", folder_.path(), error.what()));
}

StorageError Storage::current_error() {
  try {
    throw;
  } catch (const InUse&) {
    return {"another router is using the storage folder (--file-storage-path)", true};
  } catch (const std::exception& error) {
    return {error.what()};
  }
}

Store& Storage::store() {
  if (!store_) store_ = Store::open(folder_, retention_);
  if (!store_) throw InUse{};
  return *store_;
}

}  // namespace warmroute::batches
