#include "simulation/server/zmq_socket.h"

#include <zmq.h>

#include <array>

namespace warmroute::sim {
namespace {

constexpr int kMaxSockets = 16'384;
constexpr int kMaxQueuedMessages = 100'000;
// Long enough for a worker's farewell to leave, and short if nobody listens.
constexpr int kLingerMs = 200;

// XPUB is PUB that also reports subscriptions.
constexpr int kNativeTypes[] = {ZMQ_XPUB, ZMQ_ROUTER, ZMQ_PUSH, ZMQ_DEALER};

std::shared_ptr<void> context_of_thread() {
  thread_local std::weak_ptr<void> shared;
  std::shared_ptr<void> context = shared.lock();
  if (!context) {
    shared = context = std::shared_ptr<void>(zmq_ctx_new(), zmq_ctx_term);
    zmq_ctx_set(context.get(), ZMQ_MAX_SOCKETS, kMaxSockets);
  }
  return context;
}

auto failure(std::string_view action, const std::string& endpoint) {
  const char* cause = zmq_strerror(zmq_errno());
  return fail("cannot " + std::string(action) + " " + endpoint + ": " + cause);
}

}  // namespace

ZmqSocket::ZmqSocket(Type type, const std::string& endpoint)
    : context_(context_of_thread()),
      socket_(zmq_socket(context_.get(), kNativeTypes[static_cast<int>(type)]), zmq_close) {
  auto set = [this](int option, int value) {
    zmq_setsockopt(socket_.get(), option, &value, sizeof value);
  };
  set(ZMQ_LINGER, kLingerMs);
  set(ZMQ_SNDHWM, kMaxQueuedMessages);
  if (endpoint.find('[') != std::string::npos) set(ZMQ_IPV6, 1);
  if (type == Type::publisher) set(ZMQ_XPUB_VERBOSER, 1);
}

Result<ZmqSocket> ZmqSocket::bind(Type type, const std::string& endpoint) {
  ZmqSocket socket(type, endpoint);
  if (zmq_bind(socket.socket_.get(), endpoint.c_str()) != 0) return failure("bind", endpoint);
  return socket;
}

Result<ZmqSocket> ZmqSocket::connect(Type type, const std::string& endpoint) {
  ZmqSocket socket(type, endpoint);
  if (zmq_connect(socket.socket_.get(), endpoint.c_str()) != 0) {
    return failure("connect to", endpoint);
  }
  return socket;
}

std::string ZmqSocket::endpoint() const {
  std::array<char, 256> text{};
  size_t size = text.size();
  zmq_getsockopt(socket_.get(), ZMQ_LAST_ENDPOINT, text.data(), &size);
  return text.data();
}

void ZmqSocket::send(std::initializer_list<std::string_view> frames) {
  size_t left = frames.size();
  for (std::string_view frame : frames) {
    const int flags = ZMQ_DONTWAIT | (--left > 0 ? ZMQ_SNDMORE : 0);
    if (zmq_send(socket_.get(), frame.data(), frame.size(), flags) < 0) return;
  }
}

std::optional<std::vector<std::string>> ZmqSocket::receive() {
  std::vector<std::string> frames;
  zmq_msg_t frame;
  zmq_msg_init(&frame);
  while (zmq_msg_recv(&frame, socket_.get(), ZMQ_DONTWAIT) >= 0) {
    frames.emplace_back(static_cast<const char*>(zmq_msg_data(&frame)), zmq_msg_size(&frame));
    if (zmq_msg_more(&frame) == 0) break;
  }
  zmq_msg_close(&frame);
  if (frames.empty()) return std::nullopt;
  return frames;
}

}  // namespace warmroute::sim
