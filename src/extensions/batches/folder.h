#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "extensions/batches/disk_file.h"

namespace warmroute::batches {

// The storage folder: where things lie in it, and how much it may hold. Any thread. What touches
// the disk blocks and throws, as DiskFile does.
class Folder {
 public:
  Folder(std::string path, int64_t max_bytes) : path_(std::move(path)), max_bytes_(max_bytes) {}

  const std::string& path() const { return path_; }
  std::string lock_path() const { return path_ + "/batches.lock"; }
  std::string database_path() const { return path_ + "/batches.db"; }
  std::string path_of(std::string_view disk_name) const;
  static std::string new_upload_name();

  void create() const;
  // Makes the names of new files survive a loss of power.
  void sync_names() const;
  // Throws unless it has that many bytes. A delete that failed half-way leaves none.
  DiskFile open_whole(std::string_view disk_name, int64_t bytes) const;
  void remove(std::string_view disk_name) const;
  std::vector<std::string> upload_names() const;

  int64_t used_bytes() const { return recorded_bytes_ + arriving_bytes_; }
  void set_recorded_bytes(int64_t bytes) { recorded_bytes_ = bytes; }
  // For uploads that the store does not know yet.
  void add_arriving_bytes(int64_t bytes) { arriving_bytes_ += bytes; }
  void require_room(int64_t bytes = 0) const;

 private:
  const std::string path_;
  const int64_t max_bytes_;
  std::atomic<int64_t> recorded_bytes_ = 0;
  std::atomic<int64_t> arriving_bytes_ = 0;
};

}  // namespace warmroute::batches
