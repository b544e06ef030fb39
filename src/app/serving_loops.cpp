#include "app/serving_loops.h"

#include <pthread.h>

#include <deque>
#include <latch>
#include <thread>

#include "lib/async/mailbox.h"

namespace warmroute {

struct ServingLoops::Thread {
  std::thread thread;
  std::latch started{1};
  std::shared_ptr<LoopInbox> inbox;
  Mailbox<bool> drained;

  // These belong to the thread's own loop.
  std::deque<http::Server> servers;  // by port; empty once they have stopped
  TaskGroup* acceptor = nullptr;
  Cancellation stop;
  Cancellation give_up;
};

ServingLoops::ServingLoops(size_t count, std::vector<Port> ports, const http::ServerLimits& limits,
                           http::ServerCommons& commons, MakeContext make_context)
    : ports_(std::move(ports)),
      limits_(limits),
      commons_(commons),
      make_context_(std::move(make_context)),
      next_thread_(ports_.size()) {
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
    for (size_t port = 0; port < ports_.size(); ++port) {
      first.acceptor->spawn(ports_[port].listener.accept(
          [this, port](http::Accepted accepted) { deal(port, std::move(accepted)); }, first.stop));
    }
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
      for (http::Server& server : own.servers) server.discourage_keep_alive();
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
  for (const Port& port : ports_)
    thread.servers.emplace_back(limits_, port.make_service(*context), &commons_);
  TaskGroup acceptor;
  thread.acceptor = &acceptor;
  thread.inbox = Loop::current().inbox();
  thread.started.count_down();

  co_await sleep_until(kNever, &thread.stop);
  co_await acceptor.join();
  TaskGroup stopping;
  for (http::Server& server : thread.servers) stopping.spawn(server.stop(kNever, &thread.give_up));
  co_await stopping.join();
  thread.servers.clear();
  thread.drained.sender().send(true);
}

void ServingLoops::deal(size_t port, http::Accepted accepted) {
  Thread& thread = *threads_[next_thread_[port]++ % threads_.size()];
  if (&thread == threads_.front().get()) return thread.servers[port].adopt(std::move(accepted));
  thread.inbox->post(
      [&thread, port, shared = std::make_shared<http::Accepted>(std::move(accepted))] {
        if (!thread.servers.empty()) thread.servers[port].adopt(std::move(*shared));
      });
}

}  // namespace warmroute
