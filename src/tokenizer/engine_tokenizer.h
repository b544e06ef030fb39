#pragma once

#include <mutex>
#include <string>

#include "fleet/candidates.h"
#include "lib/async/worker_pool.h"
#include "lib/base/backoff.h"
#include "lib/base/memory_budget.h"
#include "lib/base/string_map.h"
#include "tokenizer/engine_question.h"

namespace warmroute {
namespace http {
class Client;
}

// The deadline and the resources for tokenizing one request.
struct TokenizeCall {
  SharedCandidates candidates;
  http::Client& client;
  WorkerPool& workers;
  MemoryBudget& memory;
  TimePoint deadline;
  Cancellation& cancellation;
};

struct EngineAnswer {
  Tokens ids;
  bool exact = false;
};

// Asks one model's engines for ids, from any loop. After a few failures in a row it backs off, so
// that requests do not each wait for an engine that cannot answer.
class EngineTokenizer {
 public:
  EngineTokenizer(std::string model, std::string key)
      : model_(std::move(model)), key_(std::move(key)) {}

  Task<std::optional<EngineAnswer>> ask(EngineQuestion question, TokenizeCall call);
  bool is_backing_off() const;

 private:
  struct Reply;
  Task<Reply> post(std::string url, std::string body, TokenizeCall call);
  bool admit();
  bool may_render(const std::string& path) const;
  void note_no_render(const std::string& path);
  void note_success();
  void note_failure(const std::string& cause);

  const std::string model_;
  const std::string key_;

  mutable std::mutex mutex_;
  StringMap<TimePoint> no_render_until_;  // by path
  int failures_in_a_row_ = 0;
  TimePoint retry_at_;
  Backoff backoff_{std::chrono::seconds(2), std::chrono::seconds(60)};
};

}  // namespace warmroute
