#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "lib/base/clock.h"
#include "lib/base/result.h"

// The little of ZeroMQ that the feeds need. No call blocks or throws, except Reactor::run_once.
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

// A ZeroMQ context and a wait for its sockets, at no cost for those that are idle.
class Reactor {
 public:
  static Result<std::unique_ptr<Reactor>> create();
  ~Reactor();

  // Waits at most `longest`, then gives a turn to each pump that has work. Pumps must not be
  // destroyed meanwhile. True if one of them called announce_change().
  bool run_once(Duration longest);
  void announce_change() { has_changed_ = true; }
  // Gives the pump a turn although none of its sockets has signalled.
  void schedule(Pump& pump);
  void forget(Pump& pump);
  // Any thread: ends the wait.
  void wake() const;

 private:
  friend class Socket;
  Reactor() = default;

  void* context_ = nullptr;
  int epoll_fd_ = -1;
  int wake_fd_ = -1;
  std::vector<Pump*> due_;
  bool has_changed_ = false;
};

// The frames of one multipart message.
class Message {
 public:
  Message();
  Message(Message&&) noexcept;
  Message& operator=(Message&&) noexcept;
  ~Message();

  size_t size() const;
  std::string_view operator[](size_t index) const;
  std::string_view back() const { return (*this)[size() - 1]; }

  // Of the TCP connection that it came by.
  int connection() const;
  std::string peer_ip() const;
  std::string local_ip() const;

 private:
  friend class Socket;
  struct Frames;
  std::unique_ptr<Frames> frames_;
};

enum class SocketKind { subscriber, dealer, pull, router, monitor };
enum class LinkEvent { none, connected, disconnected };

class Socket {
 public:
  static Result<std::unique_ptr<Socket>> open(Reactor& reactor, SocketKind kind, Pump& owner);
  ~Socket();

  // Gives the port, which tells what 0 became.
  Result<uint16_t> bind(const std::string& ip, uint16_t port);
  // It keeps trying until the peer is there.
  Result<> connect(const std::string& endpoint);
  // A socket whose next_link_event() tells of this one's connection. Call it before connect().
  Result<std::unique_ptr<Socket>> monitor(Pump& owner);
  LinkEvent next_link_event();

  // False if nothing has arrived.
  bool receive(Message& message);
  // Dropped if the peer is gone or does not read.
  void send(const std::vector<std::string_view>& frames);

 private:
  Socket(Reactor& reactor, void* handle) : reactor_(reactor), handle_(handle) {}
  void set(int option, int value);

  Reactor& reactor_;
  void* handle_;
  int signal_fd_ = -1;
  bool monitored_ = false;
};

}  // namespace warmroute::zeromq
