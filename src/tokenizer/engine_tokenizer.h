#pragma once

#include <mutex>
#include <string>

#include "engines/dialect.h"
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
  bool is_rendered = false;  // by a render route
};

// Whether any of them may render a chat in another way than by its template.
bool has_render_routes(const Candidates& candidates);

// Asks one model's engines for ids, from any loop. After a few failures in a row it backs off, so
// that requests do not each wait for an engine that cannot answer.
class EngineTokenizer {
 public:
  EngineTokenizer(std::string model, std::string key)
      : model_(std::move(model)), key_(std::move(key)) {}

  Task<std::optional<EngineAnswer>> ask(EngineQuestion question, TokenizeCall call);
  // Whether the engines refuse to tokenize that. Nothing if they did not say.
  Task<std::optional<bool>> refuses(EngineQuestion question, TokenizeCall call);
  // False while backing off, and if no engine is of a kind that tokenizes.
  bool may_ask(const Candidates& candidates) const;
  // False if that render route was lately found to be off.
  bool may_render(const std::string& path) const;

 private:
  struct Reply;
  Task<Reply> exchange(EngineQuestion question, TokenizeCall call);
  Task<Reply> post(const Engine& engine, TokenizeStep step, TokenizeCall call);
  bool admit();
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
