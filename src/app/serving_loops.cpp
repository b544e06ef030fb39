#include "app/serving_loops.h"

#include <pthread.h>

#include <latch>
#include <thread>

#include "lib/async/mailbox.h"
#include "lib/http/server.h"
#include "server/error_replies.h"

namespace warmroute {

struct ServingLoops::Thread {
  std::thread thread;
  std::latch started{1};
  std::shared_ptr<LoopInbox> inbox;
  Mailbox<bool> drained;

  // These belong to the thread's own loop.
  http::Server* server = nullptr;  // null once it has stopped
  TaskGroup* acceptor = nullptr;
  Cancellation stop;
  Cancellation give_up;
};

ServingLoops::ServingLoops(size_t count, const http::Listener& listener,
                           const http::ServerLimits& limits, http::ServerCommons& commons,
                           MakeContext make_context, Handler handler)
    : listener_(listener),
      limits_(limits),
      commons_(commons),
      make_context_(std::move(make_context)),
      handler_(std::move(handler)) {
  for (size_t i = 0; i < count; ++i) {
    Thread& thread = *threads_.emplace_back(std::make_unique<Thread>());
    thread.thread = std::thread([this, &thread] {
      pthread_setname_np(pthread_self(), "serve");
      Loop loop;
      loop.run(serve(thread));
    });
  }
  for (auto& thread : threads_) thread->started.wait();
  Thread& first = *threads_.front();
  first.inbox->post([this, &first] {
    first.acceptor->spawn(listener_.accept(
        [this](http::Accepted accepted) { deal(std::move(accepted)); }, first.stop));
  });
}

ServingLoops::~ServingLoops() {
  for (auto& thread : threads_) {
    thread->inbox->post([&own = *thread] {
      own.stop.cancel();
      own.give_up.cancel();
    });
  }
  for (auto& thread : threads_) thread->thread.join();
}

void ServingLoops::discourage_keep_alive() {
  for (auto& thread : threads_) {
    thread->inbox->post([&own = *thread] {
      if (own.server != nullptr) own.server->discourage_keep_alive();
    });
  }
}

Task<> ServingLoops::drain(TimePoint deadline, Cancellation& give_up) {
  for (auto& thread : threads_) thread->inbox->post([&own = *thread] { own.stop.cancel(); });
  std::vector<Thread*> late;
  for (auto& thread : threads_) {
    if (!co_await thread->drained.receive(deadline, &give_up)) late.push_back(thread.get());
  }
  for (Thread* thread : late) thread->inbox->post([thread] { thread->give_up.cancel(); });
  // A request may need the control loop in order to end, so this waits without blocking it.
  for (Thread* thread : late) co_await thread->drained.receive();
}

Task<> ServingLoops::serve(Thread& thread) {
  std::unique_ptr<LoopContext> context = make_context_();
  http::Server server(
      limits_, [&](http::Exchange& exchange) { return handler_(exchange, *context); }, &commons_,
      adapt_error);
  TaskGroup acceptor;
  thread.server = &server;
  thread.acceptor = &acceptor;
  thread.inbox = Loop::current().inbox();
  thread.started.count_down();

  co_await sleep_until(kNever, &thread.stop);
  co_await acceptor.join();
  co_await server.stop(kNever, &thread.give_up);
  thread.server = nullptr;
  thread.drained.sender().send(true);
}

void ServingLoops::deal(http::Accepted accepted) {
  Thread& thread = *threads_[next_thread_++ % threads_.size()];
  if (&thread == threads_.front().get()) return thread.server->adopt(std::move(accepted));
  thread.inbox->post([&thread, shared = std::make_shared<http::Accepted>(std::move(accepted))] {
    if (thread.server != nullptr) thread.server->adopt(std::move(*shared));
  });
}

}  // namespace warmroute
