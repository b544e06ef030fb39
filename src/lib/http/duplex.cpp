#include "lib/http/duplex.h"

#include <span>
#include <string>

#include "lib/async/loop.h"
#include "lib/http/connection.h"

namespace warmroute::http {

Task<IoResult<std::string_view>> Duplex::read(Cancellation& cancellation) {
  for (;;) {
    const std::span<char> buffer = Loop::current().read_buffer();
    const Socket::Transfer read = connection_.try_read(buffer);
    if (read.status == Socket::Transfer::failed) {
      co_return fail_with(Fault::disconnected, "the connection was reset");
    }
    if (read.status != Socket::Transfer::blocked) {
      co_return std::string_view(buffer.data(), read.bytes);
    }
    const Woken woken = co_await unblocked(Readiness::kReadable, kNever, cancellation);
    if (woken != Woken::notified) co_return fail(wait_error(woken, "more data"));
  }
}

Task<IoResult<>> Duplex::write(std::string_view bytes, Duration timeout,
                               Cancellation& cancellation) {
  std::string backlog;
  TimePoint deadline = deadline_after(Clock::now(), timeout);
  while (!bytes.empty()) {
    const Socket::Transfer written = connection_.socket().try_write({&bytes, 1});
    if (written.status == Socket::Transfer::moved) {
      bytes.remove_prefix(written.bytes);
      deadline = deadline_after(Clock::now(), timeout);
      continue;
    }
    if (written.status != Socket::Transfer::blocked) {
      co_return fail_with(Fault::disconnected, "the connection was reset");
    }
    // The bytes may lie in the thread's read buffer, which others use while this waits.
    if (backlog.empty()) bytes = backlog.assign(bytes);
    const Woken woken = co_await unblocked(Readiness::kWritable, deadline, cancellation);
    if (woken != Woken::notified) co_return fail(wait_error(woken, "data to be read"));
  }
  co_return IoResult<>();
}

void Duplex::end_writing() { connection_.socket().end_writing(); }

Task<Woken> Duplex::unblocked(Readiness::Event event, TimePoint deadline,
                              Cancellation& cancellation) {
  // Or a peer that keeps the other direction busy could put the deadline off for ever.
  if (Clock::now() >= deadline) co_return Woken::timed_out;
  wanted_ |= event;
  Woken woken = Woken::cancelled;
  if (first_waiter_ != nullptr) {
    first_waiter_->cancel();
    woken = co_await second_waiter_.wait(deadline, &cancellation);
  } else {
    while (woken == Woken::cancelled && !cancellation.cancelled()) {
      Cancellation interruption(&cancellation);
      first_waiter_ = &interruption;
      woken = co_await connection_.socket().unblocked(deadline, &interruption, wanted_);
      first_waiter_ = nullptr;
    }
    second_waiter_.notify();
  }
  wanted_ &= ~event;
  co_return woken;
}

}  // namespace warmroute::http
