#include "proxy/attempt.h"

#include <algorithm>

#include "lib/base/delay.h"
#include "lib/base/text.h"
#include "proxy/call_observer.h"
#include "proxy/recording.h"

namespace warmroute {
namespace {

constexpr Duration kLongestRetryAfter = std::chrono::seconds(60);
// A client that leaves sooner says nothing about the engine.
constexpr Duration kOverdueFirstToken = std::chrono::seconds(5);
// A slow engine computes about 10,000 tokens a second, and may show no progress meanwhile.
constexpr Duration kPrefillTimePerByte = std::chrono::microseconds(25);
constexpr Duration kLongestPrefill = std::chrono::seconds(60);

// Images and speech are made outside the steps that an engine counts.
bool moves_counters(const ApiRoute* route) {
  return route != nullptr && route->runs_model() && route->body == BodyKind::json &&
         route->api != Api::speech && route->api != Api::image_generations &&
         route->api != Api::other;
}

bool has_other_kind(const Call& call, EngineKind kind) {
  const Target* target = call.target_in(*call.loop.routing());
  return target != nullptr && !target->provider &&
         std::ranges::any_of(*target->model->candidates,
                             [&](const Candidate& other) { return other.kind != kind; });
}

}  // namespace

Attempt::Attempt(const Call& call, Prepared& prepared, std::shared_ptr<ServerTraffic> traffic,
                 ModelTraffic* model_traffic, const Cancellation& cancellation, TimePoint now)
    : call_(call),
      cancellation_(cancellation),
      both_legs_(prepared.both_legs),
      leg_(std::move(prepared.leg)),
      stage_(prepared.stage),
      provider_(prepared.provider),
      traffic_(std::move(traffic)),
      model_traffic_(model_traffic),
      may_hide_failure_(prepared.route != nullptr && prepared.route->generates_text) {
  outcome_.started_at = record_.started_at = now;
  traffic_->record_dispatch(now);
  if (!leg_) return;
  outcome_.engine = leg_.engine().shared_from_this();
  is_awaiting_output_ = moves_counters(prepared.route);
  if (!is_awaiting_output_) return;
  EngineActivity& activity = outcome_.engine->activity;
  activity.awaiting_output.fetch_add(1, std::memory_order_relaxed);
  const Duration prefill =
      std::min(kPrefillTimePerByte * static_cast<int64_t>(prepared.body_bytes), kLongestPrefill);
  if (prefill > kOverdueFirstToken && now + prefill > activity.long_prefill_until.load()) {
    activity.long_prefill_until = now + prefill;
  }
}

void Attempt::on_head(const http::ResponseHead& head) {
  outcome_.status = head.status;
  if (head.status >= 400) {
    outcome_.retry_after =
        parse_delay(head.find("retry-after"), kLongestRetryAfter).value_or(Duration());
  }
  std::string_view type = head.find("content-type").value_or("text/event-stream");
  event_stream_ = starts_with_ignoring_case(type, "text/event-stream");
  bool readable = event_stream_ || starts_with_ignoring_case(type, "application/json");
  if (readable && !head.find("content-encoding")) scanner_.emplace(event_stream_);
}

bool Attempt::on_body(std::string_view piece, TimePoint now) {
  if (piece.empty() || !traffic_) return false;
  const uint32_t events = scanner_ ? scanner_->feed(piece) : 0;
  outcome_.events += events;
  body_bytes_ += piece.size();
  // An error comes at once, and says nothing of the engine's speed.
  if (outcome_.status >= 400) return true;
  if (!scanner_ || !event_stream_) {
    if (!outcome_.has_output && !wants_whole_body()) on_first_output(now);
    return true;
  }
  if (call_.api != nullptr) content_ = scanner_->content();
  if (events == 0 || !scanner_->content().has_output) return events > 0 || scanner_->is_in_data();
  if (!outcome_.has_output) {
    on_first_output(now);
  } else if (outcome_.engine) {
    outcome_.engine->activity.note_output();
  }
  if (const uint32_t tokens = guess_output_tokens(); tokens > reported_tokens_) {
    leg_.more_output(tokens - std::exchange(reported_tokens_, tokens), now);
  }
  if (model_traffic_ != nullptr) on_events(events, now);
  return true;
}

void Attempt::on_whole_body(std::string_view body, TimePoint now) {
  if (!traffic_) return;
  if (outcome_.status == 404 && call_.api != nullptr && reports_missing_model(body)) {
    outcome_.symptom = Symptom::missing_model;
  } else if (outcome_.status == 404 && call_.api != nullptr && outcome_.engine &&
             has_other_kind(call_, outcome_.engine->kind())) {
    outcome_.symptom = Symptom::missing_route;
  }
  if (outcome_.status >= 400) return;
  // vLLM leaves out the last event of a stream that it aborts before the first token.
  if (may_hide_failure_ && scanner_ && event_stream_ && !outcome_.has_output && !has_failed() &&
      scanner_->between_events() && stage_ != Stage::prefill) {
    content_.failure = ReplyContent::Failure::no_tokens;
  }
  if (!wants_whole_body()) return;
  if (may_report_failure(body)) content_ = read_reply_content(body);
  if (!has_failed()) on_first_output(now);
}

void Attempt::assume_answered() {
  if (outcome_.status >= 400) return;
  outcome_.has_output = true;
  assume_prompt_computed();
  if (is_awaiting_output_) outcome_.engine->activity.note_output();
}

uint32_t Attempt::guess_output_tokens() const {
  if (!call_.sees_reply_body())
    return call_.recording->output_guess().after(record_.ended_at - record_.started_at);
  if (scanner_ && event_stream_) {
    return static_cast<uint32_t>(
        std::min<double>(outcome_.events * scanner_->tokens_per_event(), INT32_MAX));
  }
  const Api api = call_.api->api;
  // A response that has no usage is still being generated, in the background.
  if (api == Api::responses) return 0;
  const bool is_text =
      call_.api->generates_text || api == Api::transcriptions || api == Api::translations;
  return is_text ? std::min<uint64_t>(body_bytes_ / kBytesPerToken, INT32_MAX) : 0;
}

void Attempt::on_first_output(TimePoint now) {
  outcome_.has_output = true;
  record_.first_output_at = now;
  leg_.first_output(now);
  if (is_awaiting_output_) outcome_.engine->activity.note_output();
  stop_awaiting_output();
}

void Attempt::stop_awaiting_output() {
  if (!std::exchange(is_awaiting_output_, false)) return;
  outcome_.engine->activity.awaiting_output.fetch_sub(1, std::memory_order_relaxed);
}

void Attempt::on_events(uint32_t count, TimePoint now) {
  if (last_event_at_) {
    const double gap_s = to_seconds(now - *last_event_at_);
    record_.token_gap_s.add(gap_s, count);
    model_traffic_->token_gap_s.observe(gap_s / count, count);
  } else {
    model_traffic_->first_token_s.observe(to_seconds(now - call_.received_at));
  }
  last_event_at_ = now;
}

void Attempt::judge(TimePoint now) {
  if (is_unjudged_) return;
  if (has_failed()) return judge_content();
  if (!outcome_.error) {
    outcome_.verdict =
        outcome_.is_misplaced() ? Verdict::inconclusive : verdict_of_status(outcome_.status);
  } else if (!outcome_.has_fault(http::Fault::cancelled)) {
    const bool is_ours = outcome_.has_fault(http::Fault::exhausted);
    outcome_.verdict = is_ours ? Verdict::inconclusive : Verdict::engine_fault;
  } else if (both_legs_ != nullptr && both_legs_->cancelled() && !call_.cancellation.cancelled()) {
    outcome_.verdict = Verdict::inconclusive;
    outcome_.error->cause = "it was closed with the other leg";
  } else if (cancellation_.cancelled() && !call_.cancellation.cancelled()) {
    outcome_.verdict = Verdict::engine_fault;
    outcome_.symptom = Symptom::freeze;
    outcome_.error = {http::Fault::timed_out, "the engine is frozen"};
  } else if (is_awaiting_output_ && call_.streaming && outcome_.engine->activity.is_overdue &&
             now - outcome_.started_at >= kOverdueFirstToken) {
    outcome_.verdict = Verdict::engine_fault;
    outcome_.error->cause = "its client left while the first token was overdue";
  } else {
    outcome_.verdict = Verdict::client_fault;
  }
}

void Attempt::judge_content() {
  if (content_.failure != ReplyContent::Failure::error) {
    outcome_.symptom = content_.has_output ? Symptom::abort : Symptom::empty_abort;
    outcome_.verdict = Verdict::engine_fault;
    return;
  }
  outcome_.symptom = Symptom::error_event;
  // Once there is output the code says little: old engines give 400 for their own death.
  outcome_.verdict =
      content_.has_output ? Verdict::engine_fault : verdict_of_status(content_.error_status);
}

Outcome& Attempt::end(std::optional<http::Error> error) {
  if (!traffic_) return outcome_;
  record_.ended_at = Clock::now();
  outcome_.error = std::move(error);
  judge(record_.ended_at);
  stop_awaiting_output();
  record_.verdict = outcome_.verdict;
  if (outcome_.error) record_.fault = outcome_.error->fault;
  if (!outcome_.has_output) outcome_.events = 0;
  if (scanner_) outcome_.usage = record_.usage = scanner_->usage();
  // An unlisted adapter's name is whatever the client wrote, so it counts as its base model.
  record_.model = call_.target != nullptr ? call_.target->model : call_.model;
  if (Recording* recording = call_.recording) {
    if (outcome_.has_output && call_.api != nullptr)
      outcome_.guessed_output_tokens = guess_output_tokens();
    if (scanner_) recording->on_response_id(scanner_->response_id());
    recording->on_attempt_end(provider_ ? provider_->name : outcome_.engine->url, stage_, outcome_,
                              record_.first_output_at, record_.ended_at);
  }
  std::exchange(traffic_, nullptr)->record_end(record_);
  if (call_.observer != nullptr) call_.observer->on_attempt_end(stage_, outcome_);
  // The policy learns an engine's speed from its successes.
  const bool would_mislead = outcome_.succeeded() && call_.api != nullptr &&
                             (!call_.api->has_known_cost() || !call_.sees_reply_body());
  leg_.finish({.verdict = would_mislead ? Verdict::inconclusive : outcome_.verdict,
               .prompt_tokens = outcome_.usage.prompt_tokens,
               .output_tokens = outcome_.usage.output_tokens,
               .cached_tokens = outcome_.usage.cached_tokens},
              record_.ended_at);
  return outcome_;
}

}  // namespace warmroute
