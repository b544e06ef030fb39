#include "lib/net/readiness.h"

#include <uv.h>

namespace warmroute::http {

static_assert(int{Readiness::kReadable} == UV_READABLE && int{Readiness::kWritable} == UV_WRITABLE);

Readiness::Readiness(int descriptor) : handle_(new uv_poll_t) {
  // This fails only when the kernel has no memory for the watch.
  if (uv_poll_init(Loop::current().native(), handle_, descriptor) != 0) {
    delete handle_;
    throw std::bad_alloc();
  }
  handle_->data = this;
}

Readiness::~Readiness() {
  INVARIANT(handle_->loop == Loop::current().native());
  uv_close(reinterpret_cast<uv_handle_t*>(handle_),
           [](uv_handle_t* handle) { delete reinterpret_cast<uv_poll_t*>(handle); });
}

Wakeup::Wait Readiness::wait(int events, TimePoint deadline, Cancellation* cancellation) {
  INVARIANT(handle_->loop == Loop::current().native());
  INVARIANT(!wakeup_.has_waiter());
  wanted_ = events;
  arm(armed_ | events | (hung_up_ ? 0 : UV_DISCONNECT));
  return wakeup_.wait(deadline, cancellation);
}

void Readiness::watch_hangup(Cancellation* watcher) {
  hangup_watcher_ = watcher;
  if (watcher == nullptr) return;
  if (hung_up_) return watcher->cancel();
  if (armed_ == 0) arm(UV_READABLE | UV_DISCONNECT);
}

void Readiness::on_events(int status, int events) {
  if (status < 0) {
    armed_ = 0;  // libuv has stopped the watch
    events = UV_READABLE | UV_WRITABLE | UV_DISCONNECT;
  }
  maybe_readable_ |= (events & UV_READABLE) != 0;
  hung_up_ |= (events & UV_DISCONNECT) != 0;
  if (hung_up_ && hangup_watcher_ != nullptr) hangup_watcher_->cancel();
  if (wakeup_.has_waiter() && (events & wanted_) != 0) return wakeup_.notify_now();
  arm(armed_ & ~events);
}

void Readiness::arm(int events) {
  if (events == armed_) return;
  armed_ = events;
  uv_poll_start(handle_, events, [](uv_poll_t* handle, int status, int ready) {
    static_cast<Readiness*>(handle->data)->on_events(status, ready);
  });
}

}  // namespace warmroute::http
