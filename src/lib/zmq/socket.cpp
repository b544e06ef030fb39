#include "lib/zmq/socket.h"

#include <netdb.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "lib/base/text.h"

namespace warmroute::zeromq {
namespace {

constexpr int kMaxSockets = 32'768;
// LMCache sends up to 50 frames at once. Beyond this bound, each frame replaces the last.
constexpr size_t kMaxFrames = 4096;
constexpr int kMaxUnsentMessages = 100'000;
// Long enough to send a last message on closing, and short enough if nobody listens.
constexpr int kLingerMs = 200;

// A signal can interrupt even a call that does not wait.
template <class Transfer>
bool transferred(Transfer transfer) {
  for (;;) {
    try {
      return transfer().has_value();
    } catch (const zmq::error_t& error) {
      if (error.num() != EINTR) return false;
    }
  }
}

}  // namespace

Context new_context() { return std::make_shared<zmq::context_t>(1, kMaxSockets); }

std::string Message::peer_ip() {
  return catching_errors([&] { return frames.back().gets("Peer-Address"); }).value_or("");
}

std::string Message::local_ip() {
  sockaddr_storage storage = {};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t length = sizeof storage;
  char text[NI_MAXHOST] = {};
  if (getsockname(descriptor(), address, &length) == 0) {
    getnameinfo(address, length, text, sizeof text, nullptr, 0, NI_NUMERICHOST);
  }
  return text;
}

void Socket::Closer::operator()(zmq::socket_t* socket) const {
  if (epoll_fd >= 0) epoll_ctl(epoll_fd, EPOLL_CTL_DEL, socket->get(zmq::sockopt::fd), nullptr);
  // ZeroMQ's I/O thread would block on reporting to a monitor that is closed.
  zmq_socket_monitor(socket->handle(), nullptr, 0);
  delete socket;
}

Result<Socket> Socket::polled(SocketType type) {
  return catching_errors([&] {
    thread_local std::weak_ptr<zmq::context_t> shared;
    Context context = shared.lock();
    if (!context) shared = context = new_context();
    Socket opened(context, type, -1);
    opened.socket_->set(zmq::sockopt::linger, kLingerMs);
    opened.socket_->set(zmq::sockopt::sndhwm, kMaxUnsentMessages);
    if (type == SocketType::xpub) opened.socket_->set(zmq::sockopt::xpub_verboser, true);
    return opened;
  });
}

Result<Socket> Socket::bound(SocketType type, const std::string& endpoint) {
  Result<Socket> socket = polled(type);
  const Result<> done = socket ? socket->bind(endpoint) : fail(socket.error());
  if (!done) return fail("cannot bind " + endpoint + ": " + done.error());
  return socket;
}

Result<Socket> Socket::connected(SocketType type, const std::string& endpoint) {
  Result<Socket> socket = polled(type);
  const Result<> done = socket ? socket->connect(endpoint) : fail(socket.error());
  if (!done) return fail("cannot connect to " + endpoint + ": " + done.error());
  return socket;
}

Result<> Socket::bind(const std::string& endpoint) {
  socket_->set(zmq::sockopt::ipv6, endpoint.find('[') != std::string::npos);
  return catching_errors([&] { socket_->bind(endpoint); });
}

Result<> Socket::connect(const std::string& endpoint) {
  socket_->set(zmq::sockopt::ipv6, endpoint.find('[') != std::string::npos);
  return catching_errors([&] { socket_->connect(endpoint); });
}

uint16_t Socket::port() const { return parse_integer(split(endpoint(), ':').back()).value_or(0); }

std::optional<Message> Socket::receive() {
  Message message;
  do {
    if (message.size() < kMaxFrames) message.frames.emplace_back();
    auto read = [&] { return socket_->recv(message.frames.back(), zmq::recv_flags::dontwait); };
    if (!transferred(read)) return std::nullopt;
  } while (message.frames.back().more());
  return message;
}

void Socket::send(std::initializer_list<std::string_view> frames) {
  using enum zmq::send_flags;
  for (const std::string_view& frame : frames) {
    const zmq::send_flags flags = &frame + 1 == frames.end() ? dontwait : dontwait | sndmore;
    if (!transferred([&] { return socket_->send(zmq::buffer(frame), flags); })) return;
  }
}

}  // namespace warmroute::zeromq
