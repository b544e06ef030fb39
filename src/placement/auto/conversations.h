#pragma once

#include <list>
#include <memory>
#include <unordered_map>

#include "placement/auto/engine.h"
#include "placement/auto/request_estimate.h"

namespace warmroute::automatic {

// Keeps the conversations of each engine within its memory. An engine evicts what was least
// recently used, so when it has more conversations than fit, each is evicted just before it
// returns. It is far better to serve those that fit, and to make the others wait in turn. A
// conversation keeps its place for as long as its prompt stays cached.
class Conversations {
 public:
  // What a request's conversation means for one engine.
  struct Admission {
    bool is_crowded = false;  // it would take the memory of another
    double wait_s = 0;        // how much longer it should wait for room
  };

  explicit Conversations(const Tuning& tuning) : tuning_(tuning) {}

  std::optional<Turn> earlier_turn(const RequestEstimate& request) const {
    return turns_.find(request.checkpoints, tuning_.continued_share * request.prompt_tokens);
  }
  // Whether its next turn is likely to come soon enough to be worth the memory until then.
  bool is_worth_keeping(const RequestEstimate& request, const EngineEstimate& engine,
                        const Rates& rates) const;
  Admission admission(const RequestEstimate& request, double cached_tokens,
                      const EngineEstimate& engine, const Rates& rates, TimePoint now) const;
  // A conversation has come in without room, and so another will be paused. Each such exchange
  // lengthens the pause, and time shortens it, so that exchanges take a fixed share of the time.
  void count_rotation(double prefill_s, uint32_t engines, TimePoint now);

  // Call it before the prompt is added to the engine's memory. True if the engine keeps the
  // conversation.
  bool begin(const RequestEstimate& request, EngineEstimate& engine, const Rates& rates,
             TimePoint now);
  // Call it after the prompt has left the engine's memory. `answer_tokens` is 0 after a failure.
  void end(const RequestEstimate& request, bool is_kept,
           const std::shared_ptr<EngineEstimate>& engine, uint32_t answer_tokens, TimePoint now);
  // Stops counting the conversations that have not returned in time.
  void expire(TimePoint now);

 private:
  // A conversation between turns.
  struct Rest {
    std::shared_ptr<EngineEstimate> engine;
    int64_t priority = 0;
    std::vector<Checkpoint> checkpoints;
    double tokens = 0;
    TimePoint since;
  };

  double pause_s(TimePoint now) const { return to_seconds(std::max(paid_off_at_, now) - now); }
  void make_room(const RequestEstimate& request, const EngineEstimate& engine);
  void end_rest(uint64_t key);

  const Tuning& tuning_;
  Turns turns_;
  TimePoint paid_off_at_;  // see count_rotation
  std::list<Rest> rests_;  // the oldest first
  std::unordered_map<uint64_t, std::list<Rest>::iterator> rest_by_key_;
};

}  // namespace warmroute::automatic
