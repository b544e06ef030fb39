#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <string>
#include <string_view>

namespace warmroute::log {

// Writes lines to a descriptor in batches, from a thread of its own. It lives as long as the
// process, because its thread may be stuck behind a reader that has stopped.
class Sink {
 public:
  // The usual interval is short, so that a script can read a log line right after its reply.
  explicit Sink(int descriptor,
                std::chrono::milliseconds batch_interval = std::chrono::milliseconds(5));
  ~Sink() = delete;

  // Any thread; never waits for the reader. False if the line was dropped.
  bool append(std::string_view line);
  void flush();
  // The errno of the latest write, or 0, and how many lines failed writes have lost.
  int last_error() const { return last_error_; }
  uint64_t unwritten_lines() const { return unwritten_lines_; }

 private:
  [[noreturn]] void write_batches();

  int descriptor_;
  std::chrono::milliseconds batch_interval_;
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable drained_;
  std::string waiting_;
  bool writer_idle_ = false;
  std::atomic<int> last_error_ = 0;
  std::atomic<uint64_t> unwritten_lines_ = 0;
};

// The one that the log's own lines go to.
Sink& standard_output();

}  // namespace warmroute::log
