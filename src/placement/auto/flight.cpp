#include "placement/auto/flight.h"

#include <algorithm>
#include <cmath>

#include "placement/auto/peers.h"

namespace warmroute::automatic {
namespace {

// A refused prompt may be of any size. It counts as this many tokens at most, or as a typical one.
constexpr double kRefusedTokensCounted = 4096;

bool lacks_slot(const RequestEstimate& request, const EngineEstimate& engine) {
  const uint32_t limit = engine.batch_limit.size();
  const AdapterSlots& adapters = engine.adapters;
  return (limit > 0 && engine.requests + engine.further_sequences + request.sequences > limit) ||
         (request.adapter != 0 && adapters.is_full() && !adapters.holds(request.adapter));
}

}  // namespace

TrackedFlight::TrackedFlight(const RequestFacts& facts, RequestEstimate request,
                             const Prefill& prefill, std::shared_ptr<EngineEstimate> engine,
                             LearnedModel& learned, TimePoint now)
    : request_(std::move(request)),
      engine_(std::move(engine)),
      learned_(learned),
      // A prefill leg ends with its first token, and so shows as much as a stream does.
      streams_(facts.streaming || request_.stage == Stage::prefill),
      generates_(facts.generates),
      guessed_tokens_(facts.blocks ? 0 : facts.prompt_tokens),
      sent_at_(now),
      prefill_(is_handed_over() ? Prefill() : prefill),
      new_tokens_(prefill.tokens),
      observed_from_(now),
      done_before_(engine_->backlog.computed(now)),
      context_before_(engine_->context_token_seconds(now)),
      ahead_(engine_->requests + engine_->further_sequences),
      is_blocked_(is_handed_over() || lacks_slot(request_, *engine_)),
      is_kept_(request_.stage != Stage::prefill &&
               learned.conversations.begin(request_, *engine_, learned.timing.rates(), now)) {
  ++engine_->requests;
  if (request_.adapter != 0) {
    engine_->adapters.begin(request_.adapter);
    if (!is_handed_over()) learned_.adapter_shares.count(request_.adapter);
  }
  const double prompts_before = engine_->prompts.running_tokens();
  engine_->prompts.add(request_.checkpoints, request_.prompt_tokens);
  if (request_.stage != Stage::prefill)
    learned_.prompts.add(request_.checkpoints, request_.prompt_tokens);
  progress_ = engine_->begin_answer(prefill_, request_.answer.kind, streams_, rates(), now);
  if (is_handed_over())
    progress_->known_at = progress_->first_token_at += from_seconds(request_.other_leg_s);
  progress_->per_token_goal_s = request_.goal.per_token;
  progress_->sent_at = now;
  progress_->sequences = static_cast<uint32_t>(request_.sequences);
  engine_->further_sequences += progress_->sequences - 1;
  mark_ = engine_->backlog.sent();
  // A decode leg's first token is late if the prefill engine is.
  if (streams_ && !is_handed_over() && engine_->awaited_streams++ == 0)
    engine_->overdue_at = progress_->first_token_at;
  if (!streams_ && engine_->silent_requests++ == 0) engine_->silent_since = now;

  share_with_peers(
      {.requests = 1, .memory_tokens = engine_->prompts.running_tokens() - prompts_before});
  count_progress(now);
  record_step(FlightEvent::Step::sent);
}

void TrackedFlight::hand_over_to(TrackedFlight& decode) {
  handover_ = decode.handover_ = std::make_shared<Handover>(decode.engine_);
}

// Another prompt's prefill on the decode engine would be taken for the transfer.
void TrackedFlight::learn_transfer(TimePoint now) {
  if (!handover_ || engine_->backlog.seconds(now) > 0) return;
  // Where the legs run at once, the prefill leg may end last, and its time has the transfer in it.
  if (handover_->began_at && engine_->backlog.computed(now).tokens > handover_->computed_before)
    return;
  learned_.transfer.observe(
      new_tokens_, kStepsToFirstToken * rates().step_s(engine_->context_tokens),
      to_seconds(now - handover_->began_at.value_or(now)), learned_.timing.rates());
}

void TrackedFlight::first_output(TimePoint now) {
  catch_up(*engine_, learned_.timing, now);
  engine_->silent_since = now;
  if (events_ > 0) return;
  record_step(FlightEvent::Step::first_output);
  note_start(now);
  // A prompt that was sent later may have shared the last step, and lengthened it.
  const bool is_last = engine_->backlog.sent().tokens == mark_.tokens;
  is_handed_over() ? learn_transfer(now) : engine_->backlog.reach(mark_, rates(), now);
  if (is_blocked_) {
    observed_from_ = now;
    done_before_ = engine_->backlog.computed(now);
    context_before_ = engine_->context_token_seconds(now);
  } else if (is_last) {
    observe(kStepsToFirstToken, now);
  }
  learned_.count_turnover(*engine_, new_tokens_);
  stop_awaiting(now);
  events_ = 1;
  progress_->first_token_at = progress_->known_at = now;
}

void TrackedFlight::more_output(uint32_t events, TimePoint now) {
  first_output(now);
  progress_->tokens = std::max(1.0, (events_ += events) / request_.sequences);
  progress_->known_at = now;
  progress_->prefill_done = engine_->backlog.computed(now);
  count_progress(now);
}

void TrackedFlight::finish(const Completion& completion, TimePoint now) {
  const bool has_prefilled =
      request_.stage == Stage::prefill && completion.verdict == Verdict::success;
  if (has_prefilled) first_output(now);
  if (has_prefilled && handover_) {
    handover_->began_at = now;
    handover_->computed_before = handover_->receiver->backlog.computed(now).tokens;
  }
  catch_up(*engine_, learned_.timing, now);
  const bool is_withdrawn = completion.verdict != Verdict::success && events_ == 0;
  record_step(is_withdrawn ? FlightEvent::Step::withdrawn : FlightEvent::Step::ended);
  uint32_t answer_tokens = 0;
  if (completion.verdict == Verdict::success) {
    if (!streams_) note_start(now);
    engine_->backlog.pass(mark_, rates(), now);
    if (events_ == 0) learned_.count_turnover(*engine_, new_tokens_);
    engine_->silent_since = now;
    if (!has_prefilled) answer_tokens = learn(completion, now);
  } else if (is_withdrawn && !is_handed_over()) {
    engine_->backlog.withdraw(prefill_, mark_, rates(), now);
    // Or an engine that refuses everything would seem to have the emptiest cache, and draw it all.
    const double most_tokens = std::max(learned_.prompt_tokens, kRefusedTokensCounted);
    learned_.count_turnover(*engine_, std::min(prefill_.tokens, most_tokens));
  }
  if (!streams_) --engine_->silent_requests;
  if (streams_ && events_ == 0) stop_awaiting(now);
  set_share({}, now);
  engine_->further_sequences -= progress_->sequences - 1;
  engine_->answers.erase(progress_);
  if (request_.adapter != 0) engine_->adapters.end(request_.adapter);
  const double prompts_before = engine_->prompts.running_tokens();
  engine_->prompts.remove(request_.checkpoints, request_.prompt_tokens);
  share_with_peers(
      {.requests = -1, .memory_tokens = engine_->prompts.running_tokens() - prompts_before});
  if (request_.stage != Stage::prefill)
    learned_.prompts.remove(request_.checkpoints, request_.prompt_tokens);
  learned_.conversations.end(request_, is_kept_, engine_, answer_tokens, now);
  if (--engine_->requests == 0) engine_->backlog.pass(engine_->backlog.sent(), rates(), now);
}

// A request that does not stream is taken to be half done throughout.
void TrackedFlight::count_progress(TimePoint now) {
  const double expected = request_.answer.tokens * request_.sequences;
  const double produced = streams_ ? events_ : expected / 2;
  const double remaining = std::max(expected - produced, expected / 2);
  set_share({request_.context_tokens() + produced, produced, remaining}, now);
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
  if (is_handed_over()) return;
  engine_->overdue_at =
      --engine_->awaited_streams == 0 ? kNever : now + from_seconds(engine_->backlog.seconds(now));
}

void TrackedFlight::observe(double steps, TimePoint now) {
  const double seconds = to_seconds(now - observed_from_);
  if (seconds <= 0 || steps == 0) return;
  const double context = (engine_->context_token_seconds(now) - context_before_) / seconds;
  learned_.timing.observe({steps, context, engine_->backlog.computed(now) - done_before_},
                          seconds + (is_blocked_ ? rates().latency : 0), engine_->slowness);
}

// The request is seen to run: by its first token, or by its end if it is not streamed.
void TrackedFlight::note_start(TimePoint now) {
  progress_->has_output = true;
  BatchLimit& limit = engine_->batch_limit;
  is_blocked_ |= limit.size() > 0 && ahead_ >= limit.size();  // the limit may be newer than it
  if (request_.stage != Stage::whole || request_.sequences > 1 || ahead_ < limit.largest()) return;
  const uint32_t running = engine_->batch_with(progress_);
  limit.saw_batch(running);
  const bool is_late = now - progress_->first_token_at > progress_->first_token_at - sent_at_;
  if (streams_ && is_late && !engine_->adapters.is_full())
    limit.saw_late_start(ahead_, running, learned_.tuning);
}

uint32_t TrackedFlight::learn(const Completion& completion, TimePoint now) {
  const double weight = learned_.tuning.mean_weight;
  learned_.prompt_tokens = std::lerp(learned_.prompt_tokens, request_.prompt_tokens, weight);
  learned_.request_s = std::lerp(learned_.request_s, to_seconds(now - sent_at_), weight);
  if (guessed_tokens_ > 0 && completion.prompt_tokens > 0U) {
    const double ratio = std::min(*completion.prompt_tokens / guessed_tokens_, 4.0);
    learned_.tokens_per_guess = std::lerp(learned_.tokens_per_guess, ratio, weight);
  }
  const uint32_t tokens =
      generates_ ? completion.output_tokens.value_or(events_) / progress_->sequences : 1;
  if (tokens == 0) return 0;
  if (generates_) learned_.answers.learn(request_.answer, tokens, learned_.tuning);
  if (streams_ || !is_blocked_) observe((is_blocked_ ? 0 : kStepsToFirstToken) + tokens - 1, now);
  adjust_price(tokens, now);
  return generates_ ? tokens : 0;
}

void TrackedFlight::adjust_price(uint32_t tokens, TimePoint now) {
  const Goal& goal = request_.goal;
  const Tuning& tuning = learned_.tuning;
  const TimePoint first_at = std::min(progress_->first_token_at, now);
  const bool missed = request_.waited_s + to_seconds(first_at - sent_at_) > goal.first_token ||
                      (tokens > 1 && to_seconds(now - first_at) > goal.per_token * (tokens - 1));
  learned_.miss_price =
      std::min(std::max(learned_.miss_price *
                            std::exp(tuning.price_step * (missed - tuning.tolerated_misses)),
                        tuning.least_price),
               tuning.most_price);
}

}  // namespace warmroute::automatic
