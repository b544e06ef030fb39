#pragma once

#include <list>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace warmroute {

// Which engine made which response of the Responses API, since only that engine has its state.
// It keeps those most recently made or used. Any thread.
class ResponseOwners {
 public:
  static constexpr size_t kMaxIdBytes = 128;

  struct Entry {
    std::string response_id;
    std::string engine_id;
  };

  explicit ResponseOwners(size_t capacity = 200'000) : capacity_(capacity) {}

  void remember(std::string_view response_id, std::string_view engine_id);
  // The engine's id; empty if the response is unknown.
  std::string owner_of(std::string_view response_id);

  // From now on, keeps what `remember` is told for the other replicas too.
  void share();
  // The oldest of those.
  std::vector<Entry> take_unsent(size_t most);
  // These add what another replica knows; what is known here stays. `hear` is for news, and
  // `recall` for an entry that is older than all others.
  void hear(const Entry& entry);
  void recall(const Entry& entry);

 private:
  bool is_worth_adding(const Entry& entry) const;
  void add(std::list<Entry>::iterator place, Entry entry);

  const size_t capacity_;
  std::mutex mutex_;
  std::list<Entry> by_use_;  // the most recent first
  std::unordered_map<std::string_view, std::list<Entry>::iterator> by_id_;
  bool is_shared_ = false;
  std::list<Entry> unsent_;
};

}  // namespace warmroute
