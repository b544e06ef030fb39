#include "proxy/relay.h"

#include <algorithm>

#include "lib/base/text.h"
#include "lib/base/url.h"
#include "lib/telemetry/log.h"
#include "proxy/body_check.h"
#include "proxy/errors.h"
#include "proxy/reply_headers.h"

namespace warmroute {
namespace {

// For replies that the router reads whole in any case: a prefill's, and that of a batch's line.
constexpr size_t kMaxOwnReplyBytes = 64 << 20;
// An engine that has reported a failure has nothing left to compute.
constexpr Duration kTimeToEndFailedStream = std::chrono::milliseconds(250);
// How long a stream's opening events wait for its first output. A freeze shows within this time.
constexpr Duration kLongestHoldOfOpeningEvents = std::chrono::seconds(12);

class Relay {
 public:
  Relay(Forwarding& forwarding, Attempt& attempt, http::Reply& reply, const RelayOptions& options,
        Cancellation& cancellation)
      : forwarding_(forwarding),
        attempt_(attempt),
        reply_(reply),
        options_(options),
        cancellation_(cancellation) {}

  Task<bool> run() {
    for (TimePoint progress_at = Clock::now();;) {
      if (!is_committed_ && should_inform_client() && !co_await send_head_and_comments()) {
        co_return true;
      }
      const bool has_failed = !is_committed_ && attempt_.has_failed();
      const Duration timeout = has_failed ? kTimeToEndFailedStream : options_.silence_timeout;
      const TimePoint deadline = deadline_after(progress_at, timeout);
      const TimePoint release_at = has_failed ? kNever : end_of_hold();
      auto piece = co_await reply_.read(std::min(deadline, release_at), &cancellation_);
      if (!piece && piece.error().fault == http::Fault::timed_out && release_at < deadline) {
        commit();
        if (!co_await out_.write(std::exchange(held_, {}))) co_return true;
        continue;
      }
      if (piece && check_.begins_badly(*piece)) piece = fail(BodyCheck::bad_beginning());
      if (!piece) co_return has_failed ? hold() : co_await break_off(piece.error());
      const TimePoint now = Clock::now();
      const bool is_progress = attempt_.on_body(*piece, now);
      if (is_progress) progress_at = now;
      if (awaits_response_id_)
        awaits_response_id_ = !remember_response(forwarding_, attempt_, options_.server_id);

      std::string_view bytes = *piece;
      const bool is_cut = reply_.done() && check_.ended_mid_event();
      if (!is_committed_) {
        if (!held_.empty()) bytes = held_ += bytes;
        if (reply_.done()) attempt_.on_whole_body(bytes, now);
        const Step step = step_for(bytes, is_cut);
        if (step != Step::commit && held_.empty()) held_ = bytes;
        if (step == Step::read_on) continue;
        if (step == Step::hold) co_return hold();
        if (step == Step::commit) commit();
      }
      if (is_cut) {
        if (is_committed_) co_await out_.write(bytes);
        co_return co_await break_off(
            {http::Fault::disconnected, "the stream ended within an event"});
      }
      if (reply_.done()) {
        // Before the last write, so that the client's next request finds the engine free.
        attempt_.end();
        co_await out_.finish(bytes);
        co_return true;
      }
      if (!co_await out_.write(bytes)) co_return true;
      if (!held_.empty()) std::string().swap(held_);
      // Time spent waiting for the client is not the engine's silence.
      if (is_progress) progress_at = Clock::now();
    }
  }

 private:
  enum class Step { read_on, hold, discard, commit };

  const http::ResponseHead& head() const { return reply_.head(); }
  bool is_readable_stream() const {
    return head().status == 200 && attempt_.is_event_stream() && attempt_.scanner() != nullptr;
  }

  // What to do with `bytes`, which are all of the reply that the client does not have.
  Step step_for(std::string_view bytes, bool is_cut) const {
    const bool is_ours = options_.stage == Stage::prefill;
    const bool is_full = bytes.size() > (is_ours || forwarding_.call.background ? kMaxOwnReplyBytes
                                                                                : kMaxJudgedBytes);
    const Step keep = reply_.done() || is_full ? Step::hold : Step::read_on;
    if (is_ours || (head().status >= 400 && options_.stage == Stage::decode)) return keep;
    if (is_full) return Step::commit;
    if (head().status >= 400) return keep;
    if (!is_readable_stream()) {
      if (!attempt_.wants_whole_body()) return Step::commit;
      return reply_.done() && !attempt_.has_failed() ? Step::commit : keep;
    }
    if (attempt_.scanner()->content().has_output || !forwarding_.may_retry) return Step::commit;
    if (attempt_.has_failed()) return keep;
    if (is_cut) return Step::discard;
    return reply_.done() ? Step::commit : Step::read_on;
  }

  TimePoint end_of_hold() const {
    if (is_committed_ || held_.empty() || !out_.is_open() || !is_readable_stream()) return kNever;
    return attempt_.so_far().started_at + kLongestHoldOfOpeningEvents;
  }

  // A stream's first output may be long in coming, so its head and the engine's comments go out
  // before that. Neither keeps another engine from taking over. False if the client has left.
  Task<bool> send_head_and_comments() {
    out_.open(client_headers());
    co_return co_await out_.write(has_only_comments() ? std::exchange(held_, {}) : std::string());
  }

  bool has_only_comments() const {
    return !held_.empty() && attempt_.so_far().events == 0 && attempt_.scanner()->between_events();
  }

  bool should_inform_client() const {
    if (!is_readable_stream() || options_.stage == Stage::prefill || head().content_length ||
        attempt_.has_failed() || reply_.has_unread_bytes()) {
      return false;
    }
    return !out_.is_open() || has_only_comments();
  }

  http::Headers client_headers() const {
    http::Headers headers =
        relayed_headers(head(), forwarding_.call, options_.server_id, options_.hidden_headers);
    if (!head().find("content-type")) headers.add("Content-Type", "text/event-stream");
    return headers;
  }

  void commit() {
    is_committed_ = true;
    forwarding_.has_answered = attempt_.so_far().has_output;
    if (forwarding_.on_commit) forwarding_.on_commit(attempt_.so_far());
    forwarding_.held.reset();
    out_.start_reply(head().status, client_headers(), head().content_length);
  }

  bool hold() {
    attempt_.end();
    forwarding_.held = HeldReply{head().status, client_headers(), std::move(held_)};
    return false;
  }

  // A client that has some of the reply can tell: it gets an error event, or a reply that is never
  // terminated.
  Task<bool> break_off(http::Error error) {
    const uint32_t events = attempt_.so_far().events;
    attempt_.end(error);
    if (!is_committed_) co_return false;
    if (error.fault != http::Fault::cancelled) {
      log::warning("The reply to request {} broke off: {}", forwarding_.call.id, error.cause);
    }
    const ReplyScanner* scanner = attempt_.scanner();
    if (forwarding_.reports_breaks && !head().content_length && scanner != nullptr &&
        scanner->between_events()) {
      const Call& call = forwarding_.call;
      // A stored response may be streamed from its middle.
      const auto skipped =
          parse_integer(query_parameter(call.head.query, "starting_after").value_or(""));
      const int64_t first_event = std::clamp<int64_t>(skipped.value_or(-1), -1, INT32_MAX) + 1;
      co_await out_.write(break_event(forwarding_.route.api, error,
                                      {scanner->response_id(), call.model, first_event + events}));
    }
    co_return true;
  }

  Forwarding& forwarding_;
  Attempt& attempt_;
  http::Reply& reply_;
  const RelayOptions& options_;
  Cancellation& cancellation_;
  EarlyHead& out_ = forwarding_.out;
  BodyCheck check_{attempt_, reply_.head(), forwarding_.route};
  std::string held_;
  bool is_committed_ = false;
  bool awaits_response_id_ = forwarding_.route.api == Api::responses && attempt_.so_far().engine;
};

}  // namespace

bool remember_response(Forwarding& forwarding, const Attempt& attempt, std::string_view engine_id) {
  const ReplyScanner* scanner = attempt.scanner();
  if (scanner == nullptr || scanner->response_id().empty()) return false;
  forwarding.response_owners.remember(scanner->response_id(), engine_id);
  return true;
}

Task<bool> relay(Forwarding& forwarding, Attempt& attempt, http::Reply& reply,
                 const RelayOptions& options, Cancellation& cancellation) {
  Relay relay(forwarding, attempt, reply, options, cancellation);
  co_return co_await relay.run();
}

}  // namespace warmroute
