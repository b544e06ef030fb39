#include "proxy/recording.h"

#include <algorithm>

#include "lib/base/text.h"
#include "protocol/token_guess.h"

namespace warmroute {
namespace {

constexpr size_t kMaxRecordedTextBytes = 256;
constexpr size_t kMaxRecordedAttempts = 64;
constexpr double kGuessedTokensPerSecond = 40;
constexpr int64_t kMostGuessedChoices = 128;

Culprit culprit_of(const Outcome& outcome, bool has_left, bool had_attempts) {
  if (outcome.succeeded()) return Culprit::nobody;
  if (outcome.verdict == Verdict::engine_fault) return Culprit::engine;
  if (has_left || outcome.verdict == Verdict::client_fault) return Culprit::client;
  // Without an attempt, the router itself had no room or no engine for it.
  const bool is_ours = !had_attempts || outcome.has_fault(http::Fault::exhausted);
  return is_ours ? Culprit::router : Culprit::engine;
}

}  // namespace

uint64_t OutputGuess::after(Duration time_at_engine) const {
  const auto tokens = static_cast<uint64_t>(to_seconds(time_at_engine) * kGuessedTokensPerSecond);
  return std::min(tokens, most_tokens) * choices;
}

Recording::Recording(const Call& call, const Request* request) : call_(call) {
  if (request == nullptr) return;
  route_.assign(request->model(), 0, kMaxRecordedTextBytes + 1);
  prompt_guess_ = guess_prompt_tokens(*request);
  if (!request->route().generates_text) return;
  output_guess_.most_tokens = request->max_tokens().value_or(UINT32_MAX);
  output_guess_.choices =
      std::clamp<int64_t>(request->field("n").integer().value_or(1), 1, kMostGuessedChoices);
}

void Recording::on_attempt_end(std::string_view server, Stage stage, const Outcome& outcome,
                               std::optional<TimePoint> first_output_at, TimePoint now) {
  if (attempts_.size() == kMaxRecordedAttempts) attempts_.pop_back();
  AttemptSummary& attempt =
      attempts_.emplace_back(AttemptSummary{.server = std::string(server),
                                            .stage = stage,
                                            .started = outcome.started_at - call_.received_at,
                                            .ended = now - call_.received_at,
                                            .status = outcome.status,
                                            .verdict = outcome.verdict});
  if (first_output_at) attempt.first_output = *first_output_at - call_.received_at;
  if (outcome.succeeded()) return;
  const bool has_left =
      outcome.has_fault(http::Fault::cancelled) && outcome.verdict == Verdict::client_fault;
  attempt.failure = has_left ? "the client left" : describe_failure(outcome);
}

// Only the kind of error is kept where there is one, since a message may quote the client.
void Recording::on_refusal(std::string_view body) {
  const JsonValue root(body);
  const JsonValue error = root["error"];
  cause_ = error["type"].string().value_or(error.string().value_or(""));
}

TokenCounts Recording::tokens(const Outcome& outcome) const {
  // The usage in a stored response has been counted when it was made.
  if (attempts_.empty() || call_.api == nullptr) return {};
  const Usage& usage = outcome.usage;
  const AttemptSummary& last = attempts_.back();
  // A client that leaves has still had its prompt computed.
  const bool has_left = outcome.has_fault(http::Fault::cancelled) && last.status < 400;
  if (!usage.prompt_tokens && !outcome.was_served() && outcome.guessed_output_tokens == 0 &&
      !has_left) {
    return {};
  }
  TokenCounts counts{.prompt = usage.prompt_tokens.value_or(prompt_guess_),
                     .output = usage.output_tokens.value_or(outcome.guessed_output_tokens),
                     .knows_cached = usage.cached_tokens.has_value()};
  counts.cached = std::min<uint64_t>(usage.cached_tokens.value_or(0), counts.prompt);
  counts.are_estimates = !usage.prompt_tokens || (!usage.output_tokens && counts.output > 0);
  if (outcome.succeeded() || output_guess_.most_tokens == 0) return counts;

  // Some streams open with a usage of 0, and a reply that is not streamed shows nothing of itself.
  const uint64_t guess = has_left && !call_.streaming
                             ? output_guess_.after(last.ended - last.started)
                             : outcome.guessed_output_tokens;
  counts.are_estimates |= guess > counts.output;
  counts.output = std::max(counts.output, guess);
  return counts;
}

const RequestRecord& Recording::finish(const Outcome& outcome) {
  if (record_) return *record_;
  auto clean = [storage = cleaned_.begin()](std::string_view text) mutable {
    return utf8_prefix(text, kMaxRecordedTextBytes, *storage++);
  };
  const bool is_cancelled = !outcome.succeeded() && call_.cancellation.cancelled();
  const bool was_stopped =
      is_cancelled && call_.exchange != nullptr && !call_.exchange->client_has_left();
  const bool has_left = is_cancelled && !was_stopped;
  const RouteTarget* target = outcome.target != nullptr ? outcome.target : call_.target;
  const bool is_renamed = target != nullptr && !call_.route->keeps_client_model;

  RequestRecord& record = record_.emplace();
  record.total = Clock::now() - call_.received_at;
  record.unix_us = duration_cast<std::chrono::microseconds>(
                       std::chrono::system_clock::now().time_since_epoch() - record.total)
                       .count();
  record.id = clean(call_.id);
  record.path = call_.api != nullptr                            ? call_.api->path
                : call_.head.path.starts_with("/v1/responses/") ? "/v1/responses/{id}"
                                                                : clean(call_.head.path);
  record.route = clean(route_);
  record.model = clean(is_renamed ? target->model : call_.model);
  record.target = is_renamed ? clean(target->name) : record.model;
  const Target* found = call_.route ? nullptr : call_.loop.routing()->find(call_.model);
  record.route_is_known = is_renamed || (found != nullptr && found->traffic);
  record.is_fallback = target != call_.target;
  record.tenant = clean(call_.tenant);

  record.status = has_left ? status_after_leaving(outcome.status) : outcome.status;
  record.blame = outcome.culprit.value_or(culprit_of(outcome, has_left, !attempts_.empty()));
  if (was_stopped) record.blame = Culprit::router;
  record.attempts = attempts_;
  record.queued = queued_;
  record.tokens = tokens(outcome);
  for (const AttemptSummary& attempt : attempts_) {
    if (!record.first_token && attempt.stage != Stage::prefill)
      record.first_token = attempt.first_output;
    record.engine = attempt.server;
  }
  record.engine_id = outcome.engine ? std::string_view(outcome.engine->id) : record.engine;
  if (outcome.succeeded()) return record;

  if (!attempts_.empty() && (outcome.relayed || outcome.error)) cause_ = attempts_.back().failure;
  if (has_left) cause_ = "the client left";
  if (has_left && call_.gateway != nullptr && !attempts_.empty())
    cause_ += ", or the engine broke off: a gateway does not say which";
  if (was_stopped) cause_ = "the router stopped";
  if (cause_.empty()) cause_ = describe_failure(outcome);
  std::string storage;
  record.cause = cause_ = std::string(utf8_prefix(cause_, kMaxRecordedTextBytes, storage));
  return record;
}

}  // namespace warmroute
