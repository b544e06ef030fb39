#include "engines/zmq_socket.h"

#include <fmt/core.h>
#include <netdb.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>
#include <zmq.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <deque>

#include "engines/vllm/event_address.h"
#include "lib/base/text.h"

namespace warmroute::zeromq {
namespace {

constexpr int kMaxSockets = 32'768;
// LMCache sends up to 50 frames at once. Those beyond this are dropped.
constexpr size_t kMaxFrames = 4096;
// Further messages wait with the sender. A thousand sockets may all be full at once.
constexpr int kMaxQueuedMessages = 32;

auto last_error() { return fail(zmq_strerror(zmq_errno())); }

int type_of(SocketKind kind) {
  switch (kind) {
    case SocketKind::subscriber:
      return ZMQ_SUB;
    case SocketKind::dealer:
      return ZMQ_DEALER;
    case SocketKind::pull:
      return ZMQ_PULL;
    case SocketKind::router:
      return ZMQ_ROUTER;
    case SocketKind::monitor:
      break;
  }
  return ZMQ_PAIR;
}

struct Frame {
  Frame() { zmq_msg_init(&raw); }
  Frame(const Frame&) = delete;
  ~Frame() { zmq_msg_close(&raw); }

  zmq_msg_t raw;
};

}  // namespace

Result<std::unique_ptr<Reactor>> Reactor::create() {
  std::unique_ptr<Reactor> reactor(new Reactor);
  reactor->context_ = zmq_ctx_new();
  reactor->epoll_fd_ = epoll_create1(EPOLL_CLOEXEC);
  reactor->wake_fd_ = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  epoll_event event{.events = EPOLLIN | EPOLLET};
  if (reactor->context_ == nullptr ||
      epoll_ctl(reactor->epoll_fd_, EPOLL_CTL_ADD, reactor->wake_fd_, &event) != 0) {
    return last_error();
  }
  zmq_ctx_set(reactor->context_, ZMQ_MAX_SOCKETS, kMaxSockets);
  return reactor;
}

Reactor::~Reactor() {
  while (context_ != nullptr && zmq_ctx_term(context_) != 0 && zmq_errno() == EINTR) {
  }
  close(wake_fd_);
  close(epoll_fd_);
}

bool Reactor::run_once(Duration longest) {
  std::array<epoll_event, 256> events;
  auto wait_ms = std::chrono::ceil<std::chrono::milliseconds>(longest).count();
  int count = epoll_wait(epoll_fd_, events.data(), events.size(),
                         due_.empty() ? std::max(static_cast<int>(wait_ms), 0) : 0);
  for (int i = 0; i < count; ++i) {
    if (void* owner = events[i].data.ptr) due_.push_back(static_cast<Pump*>(owner));
  }
  std::vector<Pump*> turn = std::exchange(due_, {});
  std::ranges::sort(turn);
  turn.erase(std::unique(turn.begin(), turn.end()), turn.end());
  for (Pump* pump : turn) {
    if (pump->pump(Clock::now())) schedule(*pump);
  }
  return std::exchange(has_changed_, false);
}

void Reactor::schedule(Pump& pump) { due_.push_back(&pump); }
void Reactor::forget(Pump& pump) { std::erase(due_, &pump); }
void Reactor::wake() const { eventfd_write(wake_fd_, 1); }

struct Message::Frames {
  std::deque<Frame> all;  // reused from message to message
  size_t used = 0;

  zmq_msg_t* last() { return &all[used - 1].raw; }
};

Message::Message() : frames_(std::make_unique<Frames>()) {}
Message::Message(Message&&) noexcept = default;
Message& Message::operator=(Message&&) noexcept = default;
Message::~Message() = default;

size_t Message::size() const { return frames_->used; }

std::string_view Message::operator[](size_t index) const {
  zmq_msg_t* frame = &frames_->all[index].raw;
  return {static_cast<const char*>(zmq_msg_data(frame)), zmq_msg_size(frame)};
}

int Message::connection() const { return zmq_msg_get(frames_->last(), ZMQ_SRCFD); }

std::string Message::peer_ip() const {
  const char* address = zmq_msg_gets(frames_->last(), "Peer-Address");
  return std::string(comparable_host(address == nullptr ? "" : address));
}

std::string Message::local_ip() const {
  sockaddr_storage storage = {};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t length = sizeof storage;
  std::array<char, NI_MAXHOST> text = {};
  if (getsockname(connection(), address, &length) == 0) {
    getnameinfo(address, length, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  }
  return std::string(comparable_host(text.data()));
}

Result<std::unique_ptr<Socket>> Socket::open(Reactor& reactor, SocketKind kind, Pump& owner) {
  void* handle = zmq_socket(reactor.context_, type_of(kind));
  if (handle == nullptr) return last_error();
  std::unique_ptr<Socket> socket(new Socket(reactor, handle));
  zmq_setsockopt(handle, ZMQ_MAXMSGSIZE, &kMaxFrameBytes, sizeof kMaxFrameBytes);
  socket->set(ZMQ_LINGER, 0);
  socket->set(ZMQ_RCVHWM, kMaxQueuedMessages);
  socket->set(ZMQ_RECONNECT_IVL_MAX, 1000);
  // An idle engine sends nothing, so only the kernel can notice that its host has gone.
  socket->set(ZMQ_TCP_KEEPALIVE, 1);
  socket->set(ZMQ_TCP_KEEPALIVE_IDLE, 15);
  socket->set(ZMQ_TCP_KEEPALIVE_INTVL, 5);
  socket->set(ZMQ_TCP_KEEPALIVE_CNT, 3);
  if (kind == SocketKind::subscriber) zmq_setsockopt(handle, ZMQ_SUBSCRIBE, "", 0);
  size_t length = sizeof socket->signal_fd_;
  epoll_event event{.events = EPOLLIN | EPOLLET, .data = {.ptr = &owner}};
  if (zmq_getsockopt(handle, ZMQ_FD, &socket->signal_fd_, &length) != 0 ||
      epoll_ctl(reactor.epoll_fd_, EPOLL_CTL_ADD, socket->signal_fd_, &event) != 0) {
    return last_error();
  }
  reactor.schedule(owner);
  return socket;
}

Socket::~Socket() {
  epoll_ctl(reactor_.epoll_fd_, EPOLL_CTL_DEL, signal_fd_, nullptr);
  // ZeroMQ's I/O thread would block on telling a monitor that is closed.
  if (monitored_) zmq_socket_monitor(handle_, nullptr, 0);
  zmq_close(handle_);
}

void Socket::set(int option, int value) { zmq_setsockopt(handle_, option, &value, sizeof value); }

Result<uint16_t> Socket::bind(const std::string& ip, uint16_t port) {
  set(ZMQ_IPV6, ip.find(':') != std::string::npos ? 1 : 0);
  std::array<char, 256> bound = {};
  size_t length = bound.size();
  if (zmq_bind(handle_, tcp_endpoint(ip, port).c_str()) != 0 ||
      zmq_getsockopt(handle_, ZMQ_LAST_ENDPOINT, bound.data(), &length) != 0) {
    return last_error();
  }
  std::string_view endpoint = bound.data();
  return parse_integer(endpoint.substr(endpoint.rfind(':') + 1)).value_or(port);
}

Result<> Socket::connect(const std::string& endpoint) {
  set(ZMQ_IPV6, endpoint.find('[') != std::string::npos ? 1 : 0);
  if (zmq_connect(handle_, endpoint.c_str()) != 0) return last_error();
  return {};
}

Result<std::unique_ptr<Socket>> Socket::monitor(Pump& owner) {
  static std::atomic<uint64_t> count = 0;
  std::string endpoint = fmt::format("inproc://monitor-{}", ++count);
  auto watcher = open(reactor_, SocketKind::monitor, owner);
  if (!watcher) return watcher;
  int events = ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_DISCONNECTED;
  if (zmq_socket_monitor(handle_, endpoint.c_str(), events) != 0) return last_error();
  monitored_ = true;
  if (Result<> connected = (*watcher)->connect(endpoint); !connected)
    return fail(connected.error());
  return watcher;
}

LinkEvent Socket::next_link_event() {
  thread_local Message message;
  uint16_t event = 0;
  if (!receive(message) || message[0].size() < sizeof event) return LinkEvent::none;
  std::memcpy(&event, message[0].data(), sizeof event);
  return event == ZMQ_EVENT_DISCONNECTED ? LinkEvent::disconnected : LinkEvent::connected;
}

bool Socket::receive(Message& message) {
  Message::Frames& frames = *message.frames_;
  for (frames.used = 0; frames.used == 0 || zmq_msg_more(frames.last()) != 0;) {
    size_t index = std::min(frames.used, kMaxFrames - 1);
    if (index == frames.all.size()) frames.all.emplace_back();
    while (zmq_msg_recv(&frames.all[index].raw, handle_, ZMQ_DONTWAIT) < 0) {
      if (zmq_errno() != EINTR) return false;
    }
    frames.used = index + 1;
  }
  return true;
}

void Socket::send(const std::vector<std::string_view>& frames) {
  for (const std::string_view& frame : frames) {
    int flags = ZMQ_DONTWAIT | (&frame == &frames.back() ? 0 : ZMQ_SNDMORE);
    while (zmq_send(handle_, frame.data(), frame.size(), flags) < 0) {
      if (zmq_errno() != EINTR) return;
    }
  }
}

}  // namespace warmroute::zeromq
