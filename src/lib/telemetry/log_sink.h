#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <string_view>

namespace warmroute::log {

// Writes lines to a descriptor in batches, from a thread of its own. It lives as long as the
// process, because its thread may be stuck behind a reader that has stopped.
class Sink {
 public:
  explicit Sink(int descriptor);
  ~Sink() = delete;

  // Any thread; never waits for the reader. False if the line was dropped.
  bool append(std::string_view line);
  void flush();

 private:
  [[noreturn]] void write_batches();

  int descriptor_;
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable drained_;
  std::string waiting_;
  bool writer_idle_ = false;
};

}  // namespace warmroute::log
