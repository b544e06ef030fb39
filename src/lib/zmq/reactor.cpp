#include "lib/zmq/reactor.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

namespace warmroute::zeromq {

Result<std::unique_ptr<Reactor>> Reactor::create() {
  return catching_errors([] {
    std::unique_ptr<Reactor> reactor(new Reactor);
    reactor->epoll_fd_ = epoll_create1(EPOLL_CLOEXEC);
    reactor->wake_fd_ = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    reactor->watch(reactor->wake_fd_, nullptr);
    return reactor;
  });
}

Reactor::~Reactor() {
  close(wake_fd_);
  close(epoll_fd_);
}

void Reactor::watch(int descriptor, Pump* owner) const {
  epoll_event event{.events = EPOLLIN | EPOLLET, .data = {.ptr = owner}};
  if (epoll_ctl(epoll_fd_, EPOLL_CTL_ADD, descriptor, &event) != 0) throw zmq::error_t();
}

Result<Socket> Reactor::open(SocketType type, Pump& owner) {
  return catching_errors([&] {
    namespace option = zmq::sockopt;
    Socket opened(context_, type, epoll_fd_);
    zmq::socket_t& socket = *opened.socket_;
    socket.set(option::maxmsgsize, kMaxFrameBytes);
    socket.set(option::linger, 0);
    // Further messages wait at the sender, because a thousand sockets may all be full at once.
    socket.set(option::rcvhwm, 32);
    socket.set(option::reconnect_ivl_max, 1000);
    // An idle peer sends nothing, so only the kernel can notice that its host has gone.
    socket.set(option::tcp_keepalive, 1);
    socket.set(option::tcp_keepalive_idle, 15);
    socket.set(option::tcp_keepalive_intvl, 5);
    socket.set(option::tcp_keepalive_cnt, 3);
    if (type == SocketType::sub) socket.set(option::subscribe, "");
    watch(socket.get(option::fd), &owner);
    schedule(owner);
    return opened;
  });
}

// cppzmq's monitor_t hides its socket, which epoll needs.
Result<Socket> Reactor::monitor(Socket& watched, Pump& owner) {
  const std::string endpoint = "inproc://monitor-" + std::to_string(++monitors_);
  Result<Socket> events = open(SocketType::pair, owner);
  if (!events) return events;
  if (zmq_socket_monitor(watched.socket_->handle(), endpoint.c_str(),
                         ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_DISCONNECTED) != 0) {
    return fail(zmq::error_t().what());
  }
  return events->connect(endpoint).map([&] { return std::move(*events); });
}

bool Reactor::is_disconnection(const Message& event) {
  constexpr uint16_t kCode = ZMQ_EVENT_DISCONNECTED;
  return event[0].starts_with({reinterpret_cast<const char*>(&kCode), sizeof kCode});
}

bool Reactor::run_once(Duration timeout) {
  epoll_event events[256];
  const auto wait_ms = std::chrono::ceil<std::chrono::milliseconds>(timeout).count();
  const int count = epoll_wait(epoll_fd_, events, std::size(events),
                               due_.empty() ? std::max(static_cast<int>(wait_ms), 0) : 0);
  for (int i = 0; i < count; ++i) {
    if (void* owner = events[i].data.ptr) due_.push_back(static_cast<Pump*>(owner));
  }
  std::vector<Pump*> ready = std::exchange(due_, {});
  std::ranges::sort(ready);
  ready.erase(std::unique(ready.begin(), ready.end()), ready.end());
  for (Pump* pump : ready) {
    if (pump->pump(Clock::now())) schedule(*pump);
  }
  return std::exchange(has_changed_, false);
}

void Reactor::wake() const { eventfd_write(wake_fd_, 1); }

}  // namespace warmroute::zeromq
