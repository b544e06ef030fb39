#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

#include "lib/net/descriptor.h"

namespace warmroute::batches {

// Its text may go to a client, and so names no path.
struct DiskError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// An open file or folder. Every call blocks, and throws DiskError when it fails.
class DiskFile {
 public:
  static DiskFile to_read(const std::string& path);
  // Creates it, for this user alone, if there is none.
  static DiskFile to_write(const std::string& path);

  // Exactly that many.
  std::string read(int64_t offset, int64_t bytes) const;
  void write(int64_t offset, std::string_view bytes);
  void truncate(int64_t bytes);
  void sync();
  int64_t size() const;
  // False if another process has the lock. It lasts while the file is open.
  bool try_lock();

 private:
  DiskFile(const std::string& path, int flags);

  http::Descriptor descriptor_;
};

}  // namespace warmroute::batches
