#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <string>
#include <string_view>

#include "lib/base/clock.h"

namespace warmroute::sim {

struct LoggedRequest {
  double arrived_at_unix_s = 0;
  std::string path;
  std::string user;
  size_t cached_tokens = 0;  // known once it has been answered
};

// The latest requests that reached an engine, whatever became of them.
class RequestLog {
 public:
  static constexpr size_t kMaxRequests = 10'000;
  static constexpr size_t kMaxUserBytes = 64;

  std::shared_ptr<LoggedRequest> add(std::string_view path, std::string_view user) {
    if (requests_.size() == kMaxRequests) requests_.pop_front();
    return requests_.emplace_back(std::make_shared<LoggedRequest>(LoggedRequest{
        unix_seconds(), std::string(path), std::string(user.size() > kMaxUserBytes ? "" : user)}));
  }
  const auto& requests() const { return requests_; }

 private:
  std::deque<std::shared_ptr<LoggedRequest>> requests_;
};

}  // namespace warmroute::sim
