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

// What has been learnt of a model, on whichever engine.
struct Experience {
  Timing timing;
  AnswerForecast answers;
  double tokens_per_guess = 1;  // corrects the length of a prompt that was not tokenized
  double prompt_tokens = 0;     // the mean of late
  double request_s = 1;         // likewise, from sending to the end
  double miss_price = 0.5;      // of one request that misses the goal, in goals for the first token
  PromptMemory prompts;         // of all the requests in flight

  Goal goal() const;
};

// A request as the policy weighs it.
struct Job {
  double prompt_tokens = 0;
  // Copying a popular start to another engine serves many, so only a share of that is the job's.
  double pooled_tokens = 0;   // the rest
  bool is_tokenized = false;  // or its length is a guess
  int64_t priority = 0;
  double waited_s = 0;
  Answer answer;
  std::vector<Landmark> landmarks;
};

// Counts a request in its engine's estimate, and learns from how long it takes.
class JobFlight : public Flight {
 public:
  JobFlight(const RequestFacts& facts, Job job, const Prefill& prefill,
            std::shared_ptr<EngineEstimate> engine, Experience& experience, TimePoint now);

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

  Rates rates() const { return experience_.timing.rates(engine_->slowness); }
  void count_progress(TimePoint now);
  void set_share(const Share& share, TimePoint now);
  void share_with_peers(const LoadLevel& change) const;
  void tell_peers(FlightEvent::Step step);
  void stop_awaiting(TimePoint now);
  void observe(double steps, TimePoint now);
  void learn(const Completion& completion, TimePoint now);
  void adjust_price(uint32_t tokens, TimePoint now);

  const Job job_;
  const std::shared_ptr<EngineEstimate> engine_;
  Experience& experience_;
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
  uint64_t flight_ = 0;  // its name on the engine's board
};

}  // namespace warmroute::automatic
