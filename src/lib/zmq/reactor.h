#pragma once

#include "lib/base/clock.h"
#include "lib/zmq/socket.h"

namespace warmroute::zeromq {

// A peer that sends a larger frame is disconnected. A million tokens take 5 MB.
inline constexpr int64_t kMaxFrameBytes = 32 << 20;

// Owns sockets, and is told when they may have something to read.
class Pump {
 public:
  virtual ~Pump() = default;
  // Does a bounded amount of work, and says if there is more. ZeroMQ signals a socket again only
  // after it has been read until empty.
  virtual bool pump(TimePoint now) = 0;
};

// Waits for many sockets with epoll, so that idle ones cost nothing. It must outlive them.
class Reactor {
 public:
  static Result<std::unique_ptr<Reactor>> create();
  ~Reactor();

  Result<Socket> open(SocketType type, Pump& owner);
  // A socket that gets a message whenever `watched` connects or disconnects. Open it before
  // connecting `watched`, and close it after `watched`.
  Result<Socket> monitor(Socket& watched, Pump& owner);
  // For a message from a monitor.
  static bool is_disconnection(const Message& event);

  // Waits at most `timeout`, then calls each pump that has work. Pumps must not be destroyed
  // meanwhile. True if one of them called announce_change().
  bool run_once(Duration timeout);
  void announce_change() { has_changed_ = true; }
  // Calls the pump in the next run, even if none of its sockets has signalled.
  void schedule(Pump& pump) { due_.push_back(&pump); }
  void forget(Pump& pump) { std::erase(due_, &pump); }
  // Any thread. Ends the wait.
  void wake() const;

 private:
  Reactor() = default;
  // Throws zmq::error_t.
  void watch(int descriptor, Pump* owner) const;

  Context context_ = new_context();
  int epoll_fd_ = -1;
  int wake_fd_ = -1;
  std::vector<Pump*> due_;
  bool has_changed_ = false;
  uint64_t monitors_ = 0;
};

}  // namespace warmroute::zeromq
