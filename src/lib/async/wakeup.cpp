#include "lib/async/wakeup.h"

namespace warmroute {

Cancellation::Cancellation(Cancellation* parent) : parent_(parent) {
  if (parent == nullptr) return;
  cancelled_ = parent->cancelled_;
  next_sibling_ = std::exchange(parent->first_child_, this);
}

Cancellation::~Cancellation() {
  INVARIANT(first_waiter_ == nullptr && first_child_ == nullptr);
  if (parent_ == nullptr) return;
  Cancellation** link = &parent_->first_child_;
  while (*link != this) link = &(*link)->next_sibling_;
  *link = next_sibling_;
}

void Cancellation::cancel() {
  cancelled_ = true;
  for (Cancellation* child = first_child_; child != nullptr; child = child->next_sibling_) {
    child->cancel();
  }
  while (first_waiter_ != nullptr) {
    Loop::current().resume_soon(first_waiter_->end_wait(Woken::cancelled));
  }
}

void Wakeup::Wait::await_suspend(std::coroutine_handle<> coroutine) {
  INVARIANT(!wakeup_.has_waiter());
  INVARIANT(wakeup_.loop_.is_current());
  coroutine_ = coroutine;
  wakeup_.wait_ = this;
  if (cancellation_ != nullptr) {
    INVARIANT(cancellation_->loop_.is_current());
    wakeup_.previous_ = nullptr;
    wakeup_.next_ = std::exchange(cancellation_->first_waiter_, &wakeup_);
    if (wakeup_.next_ != nullptr) wakeup_.next_->previous_ = &wakeup_;
  }
  // A timer left from an earlier wait stays, so a busy socket does not touch the timer heap.
  if (deadline_ < wakeup_.timer_.deadline()) wakeup_.timer_.set(deadline_);
}

void Wakeup::notify() {
  if (has_waiter()) Loop::current().resume_soon(end_wait(Woken::notified));
}

void Wakeup::notify_now() {
  if (has_waiter()) end_wait(Woken::notified).resume();
}

std::coroutine_handle<> Wakeup::end_wait(Woken woken) {
  INVARIANT(loop_.is_current());
  Wait* wait = std::exchange(wait_, nullptr);
  if (wait->cancellation_ != nullptr) {
    (previous_ != nullptr ? previous_->next_ : wait->cancellation_->first_waiter_) = next_;
    if (next_ != nullptr) next_->previous_ = previous_;
  }
  wait->woken_ = woken;
  return wait->coroutine_;
}

void Wakeup::on_timer() {
  if (!has_waiter()) return;
  if (Clock::now() < wait_->deadline_) return timer_.set(wait_->deadline_);
  end_wait(Woken::timed_out).resume();
}

Task<bool> sleep_until(TimePoint deadline, Cancellation* cancellation) {
  Wakeup wakeup;
  co_return co_await wakeup.wait(deadline, cancellation) != Woken::cancelled;
}

Task<bool> sleep_for(Duration duration, Cancellation* cancellation) {
  return sleep_until(Clock::now() + duration, cancellation);
}

}  // namespace warmroute
