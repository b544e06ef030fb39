#include "placement/auto/flight.h"

#include <algorithm>
#include <cmath>

#include "placement/auto/peers.h"

namespace warmroute::automatic {
namespace {

constexpr double kMeanWeight = 0.01;
// A refused prompt may be of any size. It counts as this many tokens at most, or as a typical one.
constexpr double kRefusedTokensCounted = 4096;
// The price of a miss rises while more than this share of requests miss the goal.
constexpr double kToleratedMisses = 0.08;
constexpr double kPriceStep = 0.1;
constexpr double kLeastPrice = 0.2;
constexpr double kMostPrice = 1.5;

}  // namespace

// The goal is a brisk reading pace, relaxed in proportion for a model that is too slow for it.
Goal LearnedModel::goal() const {
  constexpr double kReadingPaceSeconds = 0.05;
  constexpr double kIdleStepsPerToken = 4;
  constexpr double kFirstTokenPaces = 40;
  const double per_token = std::max(kReadingPaceSeconds, kIdleStepsPerToken * timing.rates().step);
  return {kFirstTokenPaces * per_token, per_token};
}

// Each time that the pool's memory has been filled, what came before counts half.
void LearnedModel::count_turnover(EngineEstimate& engine, double prefill_tokens) {
  const double fills = prefill_tokens / (engine.capacity_tokens > 0 ? engine.capacity_tokens
                                                                    : default_capacity_tokens);
  engine.turnover += fills;
  turnover += fills;
  if (turnover < engine_count) return;
  turnover /= 2;
  for (const auto& each : engines) {
    if (each) each->turnover /= 2;
  }
}

TrackedFlight::TrackedFlight(const RequestFacts& facts, RequestEstimate request,
                             const Prefill& prefill, std::shared_ptr<EngineEstimate> engine,
                             LearnedModel& learned, TimePoint now)
    : request_(std::move(request)),
      engine_(std::move(engine)),
      learned_(learned),
      streams_(facts.streaming),
      generates_(facts.splittable),
      guessed_tokens_(facts.blocks ? 0 : facts.prompt_tokens),
      sent_at_(now),
      prefill_(prefill),
      done_before_(engine_->backlog.computed(now)),
      context_before_(engine_->context_token_seconds(now)) {
  ++engine_->requests;
  const double prompts_before = engine_->prompts.tokens();
  engine_->prompts.add(request_.checkpoints, request_.prompt_tokens);
  learned_.prompts.add(request_.checkpoints, request_.prompt_tokens);
  progress_ = engine_->begin_answer(prefill, request_.answer.kind, streams_, rates(), now);
  mark_ = engine_->backlog.sent();
  if (streams_ && engine_->awaited_streams++ == 0) engine_->overdue_at = progress_->first_token_at;
  if (!streams_ && engine_->silent_requests++ == 0) engine_->silent_since = now;

  share_with_peers({.requests = 1, .memory_tokens = engine_->prompts.tokens() - prompts_before});
  count_progress(now);
  record_step(FlightEvent::Step::sent);
}

void TrackedFlight::first_output(TimePoint now) {
  catch_up(*engine_, learned_.timing, now);
  engine_->silent_since = now;
  if (events_ > 0) return;
  record_step(FlightEvent::Step::first_output);
  // A prompt that was sent later may have shared the last step, and lengthened it.
  const bool is_last = engine_->backlog.sent().tokens == mark_.tokens;
  engine_->backlog.reach(mark_, rates(), now);
  if (is_last) observe(kStepsToFirstToken, now);
  learned_.count_turnover(*engine_, prefill_.tokens);
  stop_awaiting(now);
  events_ = 1;
  progress_->first_token_at = progress_->known_at = now;
}

void TrackedFlight::more_output(uint32_t events, TimePoint now) {
  first_output(now);
  progress_->tokens = events_ += events;
  progress_->known_at = now;
  progress_->prefill_done = engine_->backlog.computed(now);
  count_progress(now);
}

void TrackedFlight::finish(const Completion& completion, TimePoint now) {
  catch_up(*engine_, learned_.timing, now);
  const bool is_withdrawn = completion.verdict != Verdict::success && events_ == 0;
  record_step(is_withdrawn ? FlightEvent::Step::withdrawn : FlightEvent::Step::ended);
  if (completion.verdict == Verdict::success) {
    engine_->backlog.pass(mark_, rates(), now);
    if (events_ == 0) learned_.count_turnover(*engine_, prefill_.tokens);
    engine_->silent_since = now;
    learn(completion, now);
  } else if (is_withdrawn) {
    engine_->backlog.withdraw(prefill_, mark_, rates(), now);
    // Or an engine that refuses everything would seem to have the emptiest cache, and draw it all.
    const double most_tokens = std::max(learned_.prompt_tokens, kRefusedTokensCounted);
    learned_.count_turnover(*engine_, std::min(prefill_.tokens, most_tokens));
  }
  if (!streams_) --engine_->silent_requests;
  if (streams_ && events_ == 0) stop_awaiting(now);
  set_share({}, now);
  engine_->answers.erase(progress_);
  const double prompts_before = engine_->prompts.tokens();
  engine_->prompts.remove(request_.checkpoints, request_.prompt_tokens);
  share_with_peers({.requests = -1, .memory_tokens = engine_->prompts.tokens() - prompts_before});
  learned_.prompts.remove(request_.checkpoints, request_.prompt_tokens);
  if (--engine_->requests == 0) engine_->backlog.pass(engine_->backlog.sent(), rates(), now);
}

// A request that does not stream is taken to be half done throughout.
void TrackedFlight::count_progress(TimePoint now) {
  const Answer& answer = request_.answer;
  const double produced = streams_ ? events_ : answer.tokens / 2;
  const double remaining = std::max(answer.tokens - produced, answer.tokens / 2);

  set_share({request_.prompt_tokens + produced, produced, remaining}, now);
}

void TrackedFlight::set_share(const Share& share, TimePoint now) {
  engine_->context_token_seconds(now);
  const LoadLevel change{.context_tokens = share.context_tokens - share_.context_tokens,
                         .memory_tokens = share.answer_tokens - share_.answer_tokens,
                         .remaining_tokens = share.remaining_tokens - share_.remaining_tokens};
  engine_->context_tokens += change.context_tokens;
  engine_->answer_tokens += change.memory_tokens;
  engine_->remaining_tokens += change.remaining_tokens;
  share_with_peers(change);
  share_ = share;
}

void TrackedFlight::share_with_peers(const LoadLevel& change) const {
  if (engine_->board) engine_->board->add_own(change);
}

void TrackedFlight::record_step(FlightEvent::Step step) {
  if (!engine_->board) return;
  if (step == FlightEvent::Step::sent) flight_ = engine_->board->next_flight();
  engine_->board->record({step, flight_, prefill_.tokens, prefill_.pairs,
                          static_cast<uint32_t>(request_.answer.kind)});
}

void TrackedFlight::stop_awaiting(TimePoint now) {
  engine_->overdue_at =
      --engine_->awaited_streams == 0 ? kNever : now + from_seconds(engine_->backlog.seconds(now));
}

void TrackedFlight::observe(double steps, TimePoint now) {
  const double seconds = to_seconds(now - sent_at_);
  if (seconds <= 0) return;
  const double context = (engine_->context_token_seconds(now) - context_before_) / seconds;
  learned_.timing.observe({steps, context, engine_->backlog.computed(now) - done_before_}, seconds,
                          engine_->slowness);
}

void TrackedFlight::learn(const Completion& completion, TimePoint now) {
  learned_.prompt_tokens = std::lerp(learned_.prompt_tokens, request_.prompt_tokens, kMeanWeight);
  learned_.request_s = std::lerp(learned_.request_s, to_seconds(now - sent_at_), kMeanWeight);
  if (guessed_tokens_ > 0 && completion.prompt_tokens > 0U) {
    const double ratio = std::min(*completion.prompt_tokens / guessed_tokens_, 4.0);
    learned_.tokens_per_guess = std::lerp(learned_.tokens_per_guess, ratio, kMeanWeight);
  }
  const uint32_t tokens = generates_ ? completion.output_tokens.value_or(events_) : 1;
  if (tokens == 0) return;
  if (generates_) learned_.answers.learn(request_.answer, request_.checkpoints, tokens);
  observe(kStepsToFirstToken + tokens - 1, now);

  adjust_price(tokens, now);
}

void TrackedFlight::adjust_price(uint32_t tokens, TimePoint now) {
  const Goal goal = learned_.goal();
  const TimePoint first_at = std::min(progress_->first_token_at, now);
  const bool missed = request_.waited_s + to_seconds(first_at - sent_at_) > goal.first_token ||
                      (tokens > 1 && to_seconds(now - first_at) > goal.per_token * (tokens - 1));
  learned_.miss_price =
      std::clamp(learned_.miss_price * std::exp(kPriceStep * (missed - kToleratedMisses)),
                 kLeastPrice, kMostPrice);
}

}  // namespace warmroute::automatic
