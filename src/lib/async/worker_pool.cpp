#include "lib/async/worker_pool.h"

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

namespace warmroute {

struct WorkerPool::State {
  void work() {
    constexpr int kNiceness = 10;
    pthread_setname_np(pthread_self(), thread_name.c_str());
    setpriority(PRIO_PROCESS, gettid(), kNiceness);
    while (auto job = next_job()) job();
  }

  std::function<void()> next_job() {
    std::unique_lock lock(mutex);
    ++idle_threads;
    changed.wait(lock, [this] { return stopping || !jobs.empty(); });
    --idle_threads;
    if (stopping) return nullptr;
    auto job = std::move(jobs.front());
    jobs.pop_front();
    return job;
  }

  std::string thread_name;
  size_t max_threads = 0;
  size_t max_queued = 0;
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::function<void()>> jobs;
  std::vector<std::thread> threads;
  size_t idle_threads = 0;
  bool stopping = false;
};

WorkerPool::WorkerPool(std::string thread_name, size_t max_threads, size_t max_queued)
    : state_(std::make_unique<State>()) {
  state_->thread_name = std::move(thread_name);
  state_->max_threads = max_threads;
  state_->max_queued = max_queued;
}

WorkerPool::~WorkerPool() {
  {
    std::lock_guard lock(state_->mutex);
    state_->stopping = true;
  }
  state_->changed.notify_all();
  for (auto& thread : state_->threads) thread.join();
}

bool WorkerPool::submit(std::function<void()> job) {
  State& state = *state_;
  {
    std::lock_guard lock(state.mutex);
    if (state.stopping || state.jobs.size() >= state.max_queued) return false;
    state.jobs.push_back(std::move(job));
    if (state.jobs.size() > state.idle_threads && state.threads.size() < state.max_threads) {
      state.threads.emplace_back([&state] { state.work(); });
    }
  }
  state.changed.notify_one();
  return true;
}

}  // namespace warmroute
