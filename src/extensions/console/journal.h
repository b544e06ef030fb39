#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <string>

namespace warmroute::console {

// The latest entries of a series, each a JSON value, numbered from 1. Any thread.
class Journal {
 public:
  explicit Journal(size_t capacity) : capacity_(capacity) {}

  void add(std::string entry);
  // {"last": the newest entry's number, "entries": [those after `number`, oldest first]}
  std::string json_after(uint64_t number) const;

 private:
  const size_t capacity_;
  mutable std::mutex mutex_;
  std::deque<std::shared_ptr<const std::string>> entries_;
  uint64_t last_ = 0;
};

}  // namespace warmroute::console
