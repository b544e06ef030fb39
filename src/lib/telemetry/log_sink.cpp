#include "lib/telemetry/log_sink.h"

#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <thread>

namespace warmroute::log {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxWaitingBytes = 4 << 20;

// Leaves in `text` what could not be written, and gives the errno of that.
int write_all(int descriptor, std::string_view& text) {
  while (!text.empty()) {
    ssize_t written = ::write(descriptor, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(written);
    } else if (errno == EAGAIN) {
      pollfd writable{descriptor, POLLOUT, 0};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

}  // namespace

Sink::Sink(int descriptor, std::chrono::milliseconds batch_interval)
    : descriptor_(descriptor), batch_interval_(batch_interval) {
  std::thread([this] { write_batches(); }).detach();
}

bool Sink::append(std::string_view line) {
  std::lock_guard lock(mutex_);
  if (waiting_.size() + line.size() > kMaxWaitingBytes) return false;
  waiting_ += line;
  if (writer_idle_) {
    writer_idle_ = false;
    has_work_.notify_one();
  }
  return true;
}

void Sink::flush() {
  std::unique_lock lock(mutex_);
  drained_.wait_for(lock, 1s, [this] { return writer_idle_; });
}

void Sink::write_batches() {
  pthread_setname_np(pthread_self(), "log");
  std::string batch;
  bool ends_within_line = false;
  for (;;) {
    {
      std::unique_lock lock(mutex_);
      if (waiting_.empty()) {
        writer_idle_ = true;
        drained_.notify_all();
        has_work_.wait(lock, [this] { return !writer_idle_; });
      }
      batch.swap(waiting_);
    }
    // A write that failed within a line must not spoil the next line too.
    if (ends_within_line) batch.insert(0, 1, '\n');
    std::string_view rest = batch;
    last_error_ = write_all(descriptor_, rest);
    unwritten_lines_ +=
        std::ranges::count(rest.substr(ends_within_line && rest.size() == batch.size()), '\n');
    if (rest.size() < batch.size())
      ends_within_line = batch[batch.size() - rest.size() - 1] != '\n';
    batch.clear();
    std::this_thread::sleep_for(batch_interval_);
  }
}

}  // namespace warmroute::log
