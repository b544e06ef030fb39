#pragma once

#include <memory>
#include <vector>

#include "placement/auto/engine.h"
#include "placement/policy.h"

namespace warmroute::automatic {

// A request waits for half of the step under way, and has its first token after the next.
inline constexpr double kStepsToFirstToken = 1.5;

// The service that `auto` tries to give every request, in seconds.
struct Goal {
  double first_token = 0;
  double per_token = 0;
};

// What has been learnt of a pool.
struct LearnedModel {
  Timing timing;
  AnswerForecast answers;
  double tokens_per_guess = 1;  // corrects the length of a prompt that was not tokenized
  double prompt_tokens = 0;     // the recent mean
  double request_s = 1;         // likewise, from sending to the end
  // The price of a request that misses the goal, as a multiple of the first-token goal.
  double miss_price = 0.5;
  PromptMemory prompts;                                  // of all the requests in flight
  std::vector<std::shared_ptr<EngineEstimate>> engines;  // by slot; may be null
  uint32_t engine_count = 0;
  double default_capacity_tokens = 1;
  double turnover = 0;  // the sum over the engines

  Goal goal() const;
  void count_turnover(EngineEstimate& engine, double prefill_tokens);
};

// A request as the policy weighs it.
struct RequestEstimate {
  double prompt_tokens = 0;
  double pooled_tokens = 0;   // see PromptMemory
  bool is_tokenized = false;  // or its length is a guess
  double waited_s = 0;
  Answer answer;
  std::vector<Checkpoint> checkpoints;
};

// Counts a request in its engine's estimate, and learns from how long it takes.
class TrackedFlight : public Flight {
 public:
  TrackedFlight(const RequestFacts& facts, RequestEstimate request, const Prefill& prefill,
                std::shared_ptr<EngineEstimate> engine, LearnedModel& learned, TimePoint now);

  void first_output(TimePoint now) override;
  void more_output(uint32_t events, TimePoint now) override;
  void finish(const Completion& completion, TimePoint now) override;

 private:
  // This request's part in its engine's sums.
  struct Share {
    double context_tokens = 0;
    double answer_tokens = 0;
    double remaining_tokens = 0;
  };

  Rates rates() const { return learned_.timing.rates(engine_->slowness); }
  void count_progress(TimePoint now);
  void set_share(const Share& share, TimePoint now);
  void share_with_peers(const LoadLevel& change) const;
  void record_step(FlightEvent::Step step);
  void stop_awaiting(TimePoint now);
  void observe(double steps, TimePoint now);
  void learn(const Completion& completion, TimePoint now);
  void adjust_price(uint32_t tokens, TimePoint now);

  const RequestEstimate request_;
  const std::shared_ptr<EngineEstimate> engine_;
  LearnedModel& learned_;
  const bool streams_;
  const bool generates_;
  const double guessed_tokens_;  // 0 if the prompt was tokenized
  const TimePoint sent_at_;
  const Prefill prefill_;
  const Prefill done_before_;
  const double context_before_;
  Prefill mark_;
  std::list<Progress>::iterator progress_;
  uint32_t events_ = 0;
  Share share_;
  uint64_t flight_ = 0;  // its id on the engine's board
};

}  // namespace warmroute::automatic
