#pragma once

#include <list>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

namespace warmroute {

// Which engine made which response of the Responses API, since only that engine has its state.
// It keeps those most recently made or used. Any thread.
class ResponseOwners {
 public:
  explicit ResponseOwners(size_t capacity = 200'000) : capacity_(capacity) {}

  void remember(std::string_view response_id, std::string_view engine_id);
  // The engine's id; empty if the response is unknown.
  std::string owner_of(std::string_view response_id);

 private:
  struct Entry {
    std::string response_id;
    std::string engine_id;
  };

  const size_t capacity_;
  std::mutex mutex_;
  std::list<Entry> by_use_;  // the most recent first
  std::unordered_map<std::string_view, std::list<Entry>::iterator> by_id_;
};

}  // namespace warmroute
