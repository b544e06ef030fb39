#pragma once

#include <memory>

#include "placement/auto/learned_model.h"
#include "placement/policy.h"

namespace warmroute::automatic {

// A request waits for half of the step under way, and has its first token after the next.
inline constexpr double kStepsToFirstToken = 1.5;

// Counts a request in its engine's estimate, and learns from how long it takes.
class TrackedFlight : public Flight {
 public:
  // On a decode leg, `prefill` is what has to be transferred.
  TrackedFlight(const RequestFacts& facts, RequestEstimate request, const Prefill& prefill,
                std::shared_ptr<EngineEstimate> engine, LearnedModel& learned, TimePoint now);

  // Makes this the prefill leg of `decode`.
  void hand_over_to(TrackedFlight& decode);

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

  // What the legs of a split request share.
  struct Handover {
    std::shared_ptr<EngineEstimate> receiver;
    std::optional<TimePoint> began_at;
    double computed_before = 0;  // the tokens that the receiver had prefilled by then
  };

  bool is_handed_over() const { return request_.stage == Stage::decode; }
  void learn_transfer(TimePoint now);
  Rates rates() const { return learned_.timing.rates(engine_->slowness); }
  void count_progress(TimePoint now);
  void set_share(const Share& share, TimePoint now);
  void share_with_peers(const LoadLevel& change) const;
  void record_step(FlightEvent::Step step);
  void stop_awaiting(TimePoint now);
  void observe(double steps, TimePoint now);
  void note_start(TimePoint now);
  // Gives the length of each answer, or 0 if that is not known.
  uint32_t learn(const Completion& completion, TimePoint now);
  void adjust_price(uint32_t tokens, TimePoint now);

  const RequestEstimate request_;
  const std::shared_ptr<EngineEstimate> engine_;
  LearnedModel& learned_;
  const bool streams_;
  const bool generates_;
  const double guessed_tokens_;  // 0 if the prompt was tokenized
  const TimePoint sent_at_;
  const Prefill prefill_;
  const double new_tokens_;  // in the engine's cache
  std::shared_ptr<Handover> handover_;
  // Where the span begins that teaches the timing.
  TimePoint observed_from_;
  Prefill done_before_;
  double context_before_;
  const uint32_t ahead_;  // the sequences that the engine had before it
  bool is_blocked_;       // it waits in the engine for a slot, so only its decoding teaches
  const bool is_kept_;    // see Conversations
  Prefill mark_;
  std::list<Progress>::iterator progress_;
  uint32_t events_ = 0;
  Share share_;
  uint64_t flight_ = 0;  // its id on the engine's board
};

}  // namespace warmroute::automatic
