#pragma once

#include <deque>
#include <memory>
#include <string>
#include <string_view>

#include "lib/async/wakeup.h"
#include "lib/base/string_map.h"
#include "simulation/server/tokenizer.h"

namespace warmroute::sim {

// What the Responses API remembers of one response.
struct StoredResponse {
  std::string id;
  std::string model;
  std::string previous_id;
  int64_t created_at_unix_s = 0;
  bool background = false;

  std::string_view status = "in_progress";
  Tokens context;  // the prompt, then the output once there is one
  std::string text;
  size_t input_tokens = 0;
  size_t cached_tokens = 0;
  Cancellation cancellation;
};

// Forgets the oldest responses once it is full.
class ResponseStore {
 public:
  // `tokens` is how long its context may grow.
  void add(std::shared_ptr<StoredResponse> response, size_t tokens) {
    order_.push_back({response->id, tokens + kOverheadTokens});
    weight_ += order_.back().weight;
    by_id_[order_.back().id] = std::move(response);
    for (; weight_ > kMaxTokens && order_.size() > 1; order_.pop_front()) {
      weight_ -= order_.front().weight;
      by_id_.erase(order_.front().id);
    }
  }

  StoredResponse* find(std::string_view id) const {
    const auto found = by_id_.find(id);
    return found == by_id_.end() ? nullptr : found->second.get();
  }

 private:
  static constexpr size_t kMaxTokens = 8 << 20;
  static constexpr size_t kOverheadTokens = 128;

  struct Entry {
    std::string id;
    size_t weight;
  };
  StringMap<std::shared_ptr<StoredResponse>> by_id_;
  std::deque<Entry> order_;
  size_t weight_ = 0;
};

}  // namespace warmroute::sim
