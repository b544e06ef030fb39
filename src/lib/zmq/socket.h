#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>
#include <zmq.hpp>

#include "lib/base/result.h"

// cppzmq with results in place of exceptions. No call blocks, except Reactor::run_once.
namespace warmroute::zeromq {

using Context = std::shared_ptr<zmq::context_t>;
using SocketType = zmq::socket_type;

// Throws zmq::error_t.
Context new_context();

// The frames of one multipart message.
struct Message {
  size_t size() const { return frames.size(); }
  std::string_view operator[](size_t index) const { return frames[index].to_string_view(); }
  std::string_view back() const { return frames.back().to_string_view(); }

  // These describe the TCP connection that the message came by.
  int descriptor() const { return zmq_msg_get(frames.back().handle(), ZMQ_SRCFD); }
  std::string peer_ip();
  std::string local_ip();

  std::vector<zmq::message_t> frames;
};

class Socket {
 public:
  // For a socket that its owner polls. Those of one thread share a context.
  static Result<Socket> bound(SocketType type, const std::string& endpoint);
  static Result<Socket> connected(SocketType type, const std::string& endpoint);

  Result<> bind(const std::string& endpoint);
  // ZeroMQ keeps trying until the peer is there.
  Result<> connect(const std::string& endpoint);
  // These tell which port a request for port 0 was given.
  std::string endpoint() const { return socket_->get(zmq::sockopt::last_endpoint); }
  uint16_t port() const;

  // Nothing if no message has arrived.
  std::optional<Message> receive();
  // Drops the message if the peer is gone or does not read.
  void send(std::initializer_list<std::string_view> frames);

 private:
  friend class Reactor;
  struct Closer {
    void operator()(zmq::socket_t* socket) const;

    Context context;
    int epoll_fd;  // -1 unless a reactor watches the socket
  };

  Socket(const Context& context, SocketType type, int epoll_fd)
      : socket_(new zmq::socket_t(*context, type), Closer{context, epoll_fd}) {}
  static Result<Socket> polled(SocketType type);

  std::unique_ptr<zmq::socket_t, Closer> socket_;
};

// The result of `action`, or the text of the error that it threw.
template <class Action>
auto catching_errors(Action action) -> Result<decltype(action())> try {
  return Result<>().map(action);
} catch (const zmq::error_t& error) {
  return fail(error.what());
}

}  // namespace warmroute::zeromq
