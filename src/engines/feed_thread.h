#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "engines/status.h"
#include "fleet/snapshot.h"
#include "lib/zmq/reactor.h"

namespace warmroute {

// One kind of feed. Every call is on its thread.
class Feed {
 public:
  virtual ~Feed() = default;

  virtual void follow(const SharedSnapshot& snapshot) = 0;
  // Several times a second, after follow(), and when a pump announces a change.
  virtual void tick(TimePoint now) = 0;
  virtual std::vector<FeedStatus> status() const = 0;
};

// Runs a feed, whose sockets belong to `reactor`, until it is destroyed. Calls are for any thread.
class FeedThread {
 public:
  FeedThread(std::unique_ptr<zeromq::Reactor> reactor, std::unique_ptr<Feed> feed,
             SharedSnapshot snapshot);
  ~FeedThread();

  void follow(SharedSnapshot snapshot);
  // As of the last tick.
  std::vector<FeedStatus> status() const;

 private:
  void run();

  const std::unique_ptr<zeromq::Reactor> reactor_;
  const std::unique_ptr<Feed> feed_;
  mutable std::mutex mutex_;
  std::deque<SharedSnapshot> waiting_;
  std::vector<FeedStatus> status_;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace warmroute
