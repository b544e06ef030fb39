#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/base/result.h"

namespace warmroute::sim {

// A ZeroMQ socket whose calls never block. The sockets of one thread share an I/O thread.
class ZmqSocket {
 public:
  enum class Type { publisher, router, push, dealer };

  static Result<ZmqSocket> bind(Type type, const std::string& endpoint);
  static Result<ZmqSocket> connect(Type type, const std::string& endpoint);

  // With the port that was really bound.
  std::string endpoint() const;

  // A message that cannot be queued is dropped.
  void send(std::initializer_list<std::string_view> frames);
  // The frames of one message, if one has come.
  std::optional<std::vector<std::string>> receive();

 private:
  ZmqSocket(Type type, const std::string& endpoint);

  std::shared_ptr<void> context_;
  std::unique_ptr<void, int (*)(void*)> socket_;
};

}  // namespace warmroute::sim
