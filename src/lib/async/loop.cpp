#include "lib/async/loop.h"

#include <sys/eventfd.h>
#include <unistd.h>
#include <uv.h>

#include <cstring>
#include <list>
#include <mutex>
#include <stdexcept>
#include <string>
#include <system_error>
#include <vector>

#include "lib/async/task_group.h"

#if __has_feature(address_sanitizer)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, bytes)
#define ASAN_UNPOISON_MEMORY_REGION(address, bytes)
#endif

namespace warmroute {
namespace {

constexpr size_t kReadBufferBytes = 64 << 10;

thread_local Loop* current_loop = nullptr;

template <class Handle>
uv_handle_t* as_handle(Handle* handle) {
  return reinterpret_cast<uv_handle_t*>(handle);
}

// Not libuv's uv_async_t, whose receiver spins while the sender is in its system call. On one core
// that is the usual case, since the loop preempts the worker that wakes it.
class AsyncInbox : public LoopInbox {
 public:
  explicit AsyncInbox(uv_loop_t* loop) : bell_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (bell_ < 0 || uv_poll_init(loop, &poll_, bell_) != 0)
      throw std::system_error(errno, std::generic_category(), "cannot start an event loop");
    poll_.data = this;
    uv_poll_start(&poll_, UV_READABLE, [](uv_poll_t* poll, int, int) {
      static_cast<AsyncInbox*>(poll->data)->deliver();
    });
  }
  ~AsyncInbox() override { ::close(bell_); }

  void post(std::function<void()> work) override {
    {
      std::lock_guard lock(mutex_);
      if (closed_) return;
      posted_.push_back(std::move(work));
      if (posted_.size() > 1) return;
    }
    eventfd_write(bell_, 1);
  }

  void close() {
    std::vector<std::function<void()>> dropped;
    std::lock_guard lock(mutex_);
    closed_ = true;
    dropped.swap(posted_);
    uv_close(as_handle(&poll_), nullptr);
  }

 private:
  void deliver() {
    eventfd_t rings = 0;
    eventfd_read(bell_, &rings);
    std::vector<std::function<void()>> batch;
    {
      std::lock_guard lock(mutex_);
      batch.swap(posted_);
    }
    for (auto& work : batch) work();
  }

  const int bell_;
  uv_poll_t poll_{};
  std::mutex mutex_;
  std::vector<std::function<void()>> posted_;
  bool closed_ = false;
};

struct SignalWatch {
  uv_signal_t handle{};
  std::function<void()> handler;
};

Task<> run_to_end(Task<> task, std::exception_ptr& thrown) {
  try {
    co_await task;
  } catch (...) {
    thrown = std::current_exception();
  }
  uv_stop(Loop::current().native());
}

}  // namespace

struct Loop::State {
  void resume_ready() {
    resuming.swap(ready);
    for (auto coroutine : resuming) coroutine.resume();
    resuming.clear();
    if (ready.empty()) uv_idle_stop(&idle);
  }

  uv_loop_t loop{};
  uv_idle_t idle{};
  uv_prepare_t before_poll{};
  std::unique_ptr<char[]> read_buffer = std::make_unique_for_overwrite<char[]>(kReadBufferBytes);
  std::shared_ptr<LoopInbox> inbox;
  std::vector<std::coroutine_handle<>> ready;
  std::vector<std::coroutine_handle<>> resuming;
  std::list<SignalWatch> signals;
};

Loop::Loop() : state_(std::make_unique<State>()) {
  INVARIANT(current_loop == nullptr);
  if (int error = uv_loop_init(&state_->loop)) {
    throw std::runtime_error(std::string("cannot start an event loop: ") + uv_strerror(error));
  }
  uv_idle_init(&state_->loop, &state_->idle);
  state_->idle.data = state_.get();
  uv_prepare_init(&state_->loop, &state_->before_poll);
  state_->inbox = std::make_shared<AsyncInbox>(&state_->loop);
  current_loop = this;
}

Loop::~Loop() {
  static_cast<AsyncInbox&>(*state_->inbox).close();
  uv_close(as_handle(&state_->idle), nullptr);
  uv_close(as_handle(&state_->before_poll), nullptr);
  for (auto& watch : state_->signals) uv_close(as_handle(&watch.handle), nullptr);
  // libuv frees closed handles on its next turn.
  uv_run(&state_->loop, UV_RUN_NOWAIT);
  uv_loop_close(&state_->loop);
  current_loop = nullptr;
}

Loop& Loop::current() {
  INVARIANT(current_loop != nullptr);
  return *current_loop;
}

void Loop::run(Task<> task) {
  INVARIANT(this == current_loop);
  std::exception_ptr thrown;
  TaskGroup group;
  group.spawn(run_to_end(std::move(task), thrown));
  // The inbox keeps libuv running until the task stops it.
  uv_run(&state_->loop, UV_RUN_DEFAULT);
  if (thrown) std::rethrow_exception(thrown);
}

const std::shared_ptr<LoopInbox>& Loop::inbox() const { return state_->inbox; }

void Loop::resume_soon(std::coroutine_handle<> coroutine) {
  INVARIANT(this == current_loop);
  state_->ready.push_back(coroutine);
  uv_idle_start(&state_->idle,
                [](uv_idle_t* idle) { static_cast<State*>(idle->data)->resume_ready(); });
}

void Loop::on_signal(int number, std::function<void()> handler) {
  SignalWatch& watch = state_->signals.emplace_back();
  watch.handler = std::move(handler);
  uv_signal_init(&state_->loop, &watch.handle);
  watch.handle.data = &watch;
  uv_signal_start(
      &watch.handle,
      [](uv_signal_t* handle, int) { static_cast<SignalWatch*>(handle->data)->handler(); }, number);
}

std::span<char> Loop::read_buffer() {
#ifdef WARMROUTE_SANITIZED
  ASAN_UNPOISON_MEMORY_REGION(state_->read_buffer.get(), kReadBufferBytes);
  state_->before_poll.data = state_->read_buffer.get();
  uv_prepare_start(&state_->before_poll, [](uv_prepare_t* handle) {
    std::memset(handle->data, '?', kReadBufferBytes);
    ASAN_POISON_MEMORY_REGION(handle->data, kReadBufferBytes);
    uv_prepare_stop(handle);
  });
#endif
  return {state_->read_buffer.get(), kReadBufferBytes};
}

uv_loop_s* Loop::native() {
  INVARIANT(this == current_loop);
  return &state_->loop;
}

Timer::~Timer() {
  if (handle_ == nullptr) return;
  INVARIANT(handle_->loop == Loop::current().native());
  uv_close(as_handle(handle_),
           [](uv_handle_t* handle) { delete reinterpret_cast<uv_timer_t*>(handle); });
}

void Timer::set(TimePoint deadline) {
  INVARIANT(handle_ == nullptr || handle_->loop == Loop::current().native());
  deadline_ = deadline;
  if (deadline == kNever) {
    if (handle_ != nullptr) uv_timer_stop(handle_);
    return;
  }
  if (handle_ == nullptr) {
    handle_ = new uv_timer_t;
    uv_timer_init(Loop::current().native(), handle_);
    handle_->data = this;
  }
  auto on_timer = [](uv_timer_t* handle) {
    auto* timer = static_cast<Timer*>(handle->data);
    // libuv counts whole milliseconds from the start of its turn, so it can be early.
    if (Clock::now() < timer->deadline_) return timer->set(timer->deadline_);
    timer->deadline_ = kNever;
    timer->on_expiry_();
  };
  // At least 1 ms, or a timer that sets itself again would keep the loop from polling.
  auto delay = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  uv_timer_start(handle_, on_timer, std::max<int64_t>(delay.count(), 1), 0);
}

}  // namespace warmroute
