#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace warmroute::console {

// The latest entries of a series, numbered from 1. Any thread.
class Journal {
 public:
  struct Entry {
    std::string json;
    // To find it by.
    std::string key;
    double unix_s = 0;
  };
  using Entries = std::vector<std::shared_ptr<const Entry>>;

  explicit Journal(size_t capacity, size_t max_bytes = SIZE_MAX)
      : capacity_(capacity), max_bytes_(max_bytes) {}

  void add(Entry entry);
  // {"last": the newest entry's number, "entries": [the newest `most` after `number`, oldest
  // first]}
  std::string json_after(uint64_t number, size_t most = SIZE_MAX) const;
  Entries entries() const;

 private:
  const size_t capacity_;
  const size_t max_bytes_;
  mutable std::mutex mutex_;
  std::deque<std::shared_ptr<const Entry>> entries_;
  size_t bytes_ = 0;
  uint64_t last_ = 0;
};

}  // namespace warmroute::console
