#include "engines/feed_thread.h"

#include <pthread.h>

namespace warmroute {
namespace {

constexpr Duration kTick = std::chrono::milliseconds(200);
// The feed sees each snapshot, or it could miss that an engine left and came back.
constexpr size_t kMostWaitingSnapshots = 64;

}  // namespace

FeedThread::FeedThread(std::unique_ptr<zeromq::Reactor> reactor, std::unique_ptr<Feed> feed,
                       SharedSnapshot snapshot)
    : reactor_(std::move(reactor)), feed_(std::move(feed)) {
  if (snapshot) waiting_.push_back(std::move(snapshot));
  thread_ = std::thread([this] { run(); });
  pthread_setname_np(thread_.native_handle(), "kv-feed");
}

FeedThread::~FeedThread() {
  stopping_ = true;
  reactor_->wake();
  thread_.join();
}

void FeedThread::follow(SharedSnapshot snapshot) {
  std::lock_guard lock(mutex_);
  if (waiting_.size() == kMostWaitingSnapshots) waiting_.pop_back();
  waiting_.push_back(std::move(snapshot));
  reactor_->wake();
}

std::vector<FeedStatus> FeedThread::status() const {
  std::lock_guard lock(mutex_);
  return status_;
}

void FeedThread::run() {
  TimePoint tick_at;
  std::deque<SharedSnapshot> snapshots;
  while (!stopping_) {
    {
      std::lock_guard lock(mutex_);
      snapshots.swap(waiting_);
    }
    for (const SharedSnapshot& snapshot : snapshots) feed_->follow(snapshot);
    if (TimePoint now = Clock::now(); now >= tick_at || !snapshots.empty()) {
      tick_at = now + kTick;
      feed_->tick(now);
      std::vector<FeedStatus> status = feed_->status();
      std::lock_guard lock(mutex_);
      status_.swap(status);
    }
    snapshots.clear();
    if (reactor_->run_once(tick_at - Clock::now())) tick_at = {};
  }
}

}  // namespace warmroute
