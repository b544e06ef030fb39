#include "proxy/relay.h"

#include "lib/base/text.h"
#include "lib/telemetry/log.h"
#include "proxy/errors.h"

namespace warmroute {
namespace {

constexpr std::string_view kReplacedHeaders[] = {
    "date", "server", "x-request-id", "x-warmroute-engine",
    // vLLM allows every origin, and that is the router's to decide.
    "access-control-allow-origin", "access-control-allow-credentials",
    "access-control-expose-headers"};

void start_reply(Call& call, const http::ResponseHead& head, const RelayOptions& options) {
  http::Headers headers;
  headers.add_end_to_end(head, kReplacedHeaders);
  for (std::string_view name : options.hidden_headers) headers.remove(name);
  if (!head.find("content-type")) headers.add("Content-Type", "text/event-stream");
  headers.add("X-Request-Id", call.id).add("X-Warmroute-Engine", options.server_id);
  call.out->start_reply(head.status, headers, head.content_length);
}

// Valid HTTP can carry a reply that no client could use, and it must not look like an answer.
class BodyCheck {
 public:
  BodyCheck(const Attempt& attempt, const http::ResponseHead& head, const ApiRoute& route) {
    if (head.status != 200 || attempt.scanner() == nullptr || !head.find("content-type")) return;
    if (attempt.is_event_stream()) {
      stream_ = attempt.scanner();
      ends_at_close_ = !head.chunked && !head.content_length;
    } else {
      // Transcriptions come in many formats, under any content type.
      awaits_json_ = route.body != BodyKind::multipart;
    }
  }

  bool begins_badly(std::string_view piece) {
    if (piece = awaits_json_ ? trim(piece) : ""; piece.empty()) return false;
    awaits_json_ = false;
    constexpr std::string_view kJsonStarts = "{[\"-0123456789tfn";
    return kJsonStarts.find(piece[0]) == std::string_view::npos;
  }

  // Some servers leave out the blank line after "[DONE]", so an end that the framing confirms is
  // doubted only within a line.
  bool ended_mid_event() const {
    if (stream_ == nullptr || stream_->between_events()) return false;
    return ends_at_close_ || !stream_->could_end_here();
  }

 private:
  const ReplyScanner* stream_ = nullptr;
  bool ends_at_close_ = false;
  bool awaits_json_ = false;
};

Task<http::IoResult<>> break_off(Call& call, Attempt& attempt, http::Error error,
                                 const RelayOptions& options, bool started, bool open_ended) {
  attempt.end(error.fault);
  call.broken_by = error;
  if (error.fault != http::Fault::cancelled) {
    log::warning("The reply to request {} broke off: {}", call.id, error.cause);
  }
  if (!started) co_return fail(std::move(error));
  const ReplyScanner* scanner = attempt.scanner();
  if (open_ended && attempt.is_event_stream() && scanner && scanner->between_events()) {
    co_await call.out->write(
        stream_error_event(options.route.api, "The answer is incomplete: " + error.cause + "."));
  }
  co_return http::IoResult<>();
}

}  // namespace

Task<http::IoResult<>> relay(Call& call, Attempt& attempt, http::Reply& reply,
                             RelayOptions options) {
  const bool open_ended = !reply.head().content_length;
  // The head goes out with the first bytes of the body, unless those may be long in coming.
  bool started =
      open_ended && !options.head_waits_for_body && !reply.done() && !reply.has_unread_bytes();
  if (started) {
    start_reply(call, reply.head(), options);
    if (!co_await call.out->write({})) co_return http::IoResult<>();
  }
  BodyCheck check(attempt, reply.head(), options.route);
  for (TimePoint now = Clock::now();;) {
    auto piece =
        co_await reply.read(deadline_after(now, options.silence_limit), &call.cancellation);
    if (piece && check.begins_badly(*piece)) {
      piece = http::fail_with(http::Fault::malformed,
                              "its body is not the JSON that it is labelled as");
    }
    if (!piece) {
      co_return co_await break_off(call, attempt, piece.error(), options, started, open_ended);
    }
    attempt.on_body(*piece, Clock::now());
    if (options.on_response_id && attempt.scanner() && !attempt.scanner()->response_id().empty()) {
      std::exchange(options.on_response_id, nullptr)(attempt.scanner()->response_id());
    }
    if (!std::exchange(started, true)) start_reply(call, reply.head(), options);
    if (reply.done() && check.ended_mid_event()) {
      co_await call.out->write(*piece);
      http::Error cut{http::Fault::disconnected, "the stream ended within an event"};
      co_return co_await break_off(call, attempt, std::move(cut), options, started, open_ended);
    }
    if (reply.done()) {
      // Before the last write, so that the client's next request finds the engine free.
      attempt.end();
      co_await call.out->finish(*piece);
      co_return http::IoResult<>();
    }
    if (!co_await call.out->write(*piece)) co_return http::IoResult<>();
    now = Clock::now();
  }
}

}  // namespace warmroute
