#pragma once

#include <cstdint>
#include <list>
#include <set>

#include "fleet/engine.h"
#include "placement/auto/adapters.h"
#include "placement/auto/answers.h"
#include "placement/auto/batch_limit.h"
#include "placement/auto/load_board.h"
#include "placement/auto/prompt_memory.h"
#include "placement/auto/timing.h"

namespace warmroute::automatic {

// The prefill that an engine has yet to do. It drains at the predicted rate, and is corrected
// whenever a reply shows how far the engine has come. So it also drains if no reply streams.
class Backlog {
 public:
  double seconds(TimePoint now) const {
    return std::max(0.0, to_seconds(done_at_ - std::max(now, since_)));
  }
  // All the prefill that the engine has been sent, and how much of that it has done.
  const Prefill& sent() const { return sent_; }
  Prefill done(TimePoint now) const { return sent_ - left(now); }
  // The same two without the prefill that was withdrawn, and so took no time.
  Prefill accepted() const { return sent_ - withdrawn_; }
  Prefill computed(TimePoint now) const { return done(now) - withdrawn_; }

  // An engine with no backlog begins after `step`, with all that has arrived by then.
  void add(const Prefill& prefill, const Rates& rates, TimePoint now, Duration step = {});
  // The engine has just reached `mark`, an earlier value of `sent`.
  void reach(const Prefill& mark, const Rates& rates, TimePoint now);
  // It reached `mark` at some time before now.
  void pass(const Prefill& mark, const Rates& rates, TimePoint now);

  // The `prefill` that ended at `mark` was refused or abandoned.
  void withdraw(const Prefill& prefill, const Prefill& mark, const Rates& rates, TimePoint now);

 private:
  Prefill left(TimePoint now) const;
  void set_left(const Prefill& left, const Rates& rates, TimePoint now);

  Prefill sent_;
  Prefill withdrawn_;
  double reached_tokens_ = 0;
  Prefill left_;  // as of `since_`, from when it drains
  TimePoint since_;
  TimePoint done_at_;
};

// How far one answer has come.
struct Progress {
  size_t kind = 0;
  bool streams = false;
  TimePoint first_token_at;  // seen or predicted
  // It had `tokens` at `known_at`, when the engine had computed `prefill_done`.
  double tokens = 1;
  TimePoint known_at;
  Prefill prefill_done;
  double per_token_goal_s = 0;  // 0 stands for the pool's
  uint32_t sequences = 1;
  bool has_output = false;
  TimePoint sent_at = TimePoint::max();
};

// The other replicas' part in an engine's estimate.
struct PeerShare {
  struct Request {
    uint64_t flight = 0;
    Prefill prefill;
    Prefill mark;
    std::list<Progress>::iterator progress;
  };

  LoadBoard::Cursor cursor;
  LoadLevel level;
  TimeSlots slots;
  std::vector<Request> requests;  // the latest, oldest first
};

// All that the router can tell of one engine from the requests that it and its replicas sent there.
struct EngineEstimate {
  uint64_t serial = 0;
  EngineSlot slot = 0;
  uint32_t requests = 0;
  uint32_t further_sequences = 0;  // past the first of each request
  double context_tokens = 0;       // of prompts and answers: what each decode step reads
  double answer_tokens = 0;        // those of the answers
  double remaining_tokens = 0;     // expected of the answers

  double capacity_tokens = 0;   // 0 if unknown
  double turnover = 0;          // its recent prefill, as a multiple of its KV memory
  uint64_t last_placement = 0;  // how many requests the pool had placed when it last got one

  Backlog backlog;
  TimePoint overdue_at = kNever;  // when a stream should have had its first token by
  uint32_t awaited_streams = 0;
  uint32_t silent_requests = 0;  // this replica's, which are not streamed
  TimePoint silent_since;        // no request has had output since then
  Slowness slowness;
  std::list<Progress> answers;  // the newest first

  PromptMemory prompts;
  std::multiset<int64_t> conversations;  // the priorities of those that it keeps in memory
  BatchLimit batch_limit;
  AdapterSlots adapters;

  std::shared_ptr<LoadBoard> board;  // null unless load is shared
  PeerShare peers;

  double memory_tokens() const {
    return prompts.running_tokens() + answer_tokens + peers.level.memory_tokens;
  }
  // Adds a request's prefill to the backlog, and its answer to the others.
  std::list<Progress>::iterator begin_answer(const Prefill& prefill, size_t kind, bool streams,
                                             const Rates& rates, TimePoint now);
  // The integral of `context_tokens` over time. Call it before changing that.
  double context_token_seconds(TimePoint now);
  // The sequences that are certain to be in the batch with this one. An engine starts requests in
  // their order, so a silent one that was sent earlier is among them.
  uint32_t batch_with(std::list<Progress>::const_iterator answer) const;
  void read_report(const Engine& engine, TimePoint now);

 private:
  void learn_capacity(const EngineReport& report, TimePoint now);
  void learn_batch_limit(const EngineReport& report);

  double context_token_seconds_ = 0;
  TimePoint integrated_at_;
  TimePoint scraped_at_ = TimePoint::min();
  double implied_capacity_ = 0;
};

}  // namespace warmroute::automatic
