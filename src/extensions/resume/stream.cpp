#include "extensions/resume/stream.h"

#include <fmt/core.h>

#include "engines/dialect.h"
#include "extensions/resume/continuation.h"
#include "extensions/resume/leg_writer.h"
#include "extensions/resume/stitcher.h"
#include "lib/telemetry/log.h"
#include "proxy/aim.h"
#include "proxy/errors.h"
#include "tokenizer/tokens.h"

namespace warmroute::resume {
namespace {

using State = Stitcher::State;

// Each costs a call to /detokenize.
constexpr int kMaxTokensTakenBack = 16;
constexpr size_t kMaxQuotedReplyBytes = 300;
constexpr Duration kPauseWithoutEngines = std::chrono::seconds(1);

std::string describe_refusal(const LegWriter& reply) {
  const auto json = JsonView::parse(reply.kept_body());
  const JsonValue error = json ? (*json)["error"] : JsonValue();
  const std::string message = (error.is_object() ? error["message"] : error).string().value_or("");
  if (message.empty()) return fmt::format("status {}", reply.head().status);
  return fmt::format("status {} ({})", reply.head().status,
                     message.substr(0, kMaxQuotedReplyBytes));
}

// Only the outcome tells whether such a reply is the engine's or the router's.
bool is_gateway_error(const LegWriter::Head& head) {
  return head.status == 502 || head.status == 504;
}

// One client's stream, over all of its legs.
class Stream {
 public:
  Stream(Ledger& ledger, Call call, Request request, http::ReplyWriter& client)
      : ledger_(ledger), call_(std::move(call)), client_(client), request_(std::move(request)) {}
  Stream(const Stream&) = delete;
  ~Stream() { ledger_.kept_bytes -= counted_bytes_; }

  Task<Outcome> run() {
    co_await run_leg(first_request());
    while (!is_over_ && !call_.cancellation.cancelled() && !obstacle()) co_await try_again();
    if (!is_over_) co_await end_in_error();
    if (!cause_.empty()) sum_up_legs();
    if (has_started_) {
      outcome_.status = 200;
      outcome_.relayed = true;
    }
    co_return std::move(outcome_);
  }

 private:
  Request first_request() {
    if (can_be_rewritten(*request_) && count_memory()) {
      if (!terms_.obstacle) request_ = with_token_ids(*request_);
      call_.asks_token_ids = !terms_.obstacle && !terms_.wants_token_ids;
      return *request_;
    }
    if (!terms_.obstacle) terms_.obstacle = Obstacle::memory;
    stitcher_.give_up(*terms_.obstacle);
    Request request = *std::exchange(request_, std::nullopt);
    count_memory();
    return request;
  }

  // False if all streams together would keep too much. This one's count then stays as it was.
  bool count_memory() {
    const size_t bytes = request_ ? request_->body().size() + stitcher_.kept_bytes() : 0;
    if (bytes == counted_bytes_) return true;
    const size_t change = bytes - counted_bytes_;  // wraps if negative, as does the sum
    const size_t kept_bytes = ledger_.kept_bytes += change;
    if (kept_bytes > ledger_.settings.max_kept_bytes && bytes > counted_bytes_) {
      ledger_.kept_bytes -= change;
      return false;
    }
    counted_bytes_ = bytes;
    return true;
  }

  std::optional<Obstacle> obstacle() const {
    // Whatever was asked, an answer that has not begun can start again.
    if (answer_.obstacle && (answer_.has_begun || !request_)) return answer_.obstacle;
    if (answer_.is_reasoning || (answer_.has_reasoned && terms_.needs_chat_route())) {
      return Obstacle::reasoning;
    }
    if (answer_.has_begun && terms_.needs_chat_route() && speaks_harmony())
      return Obstacle::parser_state;
    if (attempts_ == ledger_.settings.max_attempts) return Obstacle::attempts;
    return std::nullopt;
  }

  // gpt-oss's chat parser ignores the prompt and waits for the header of a new message.
  bool speaks_harmony() const {
    if (!answer_.context.empty() && answer_.context.front() == kHarmonyStartToken) return true;
    const FleetModel* model = base_model();
    return model != nullptr &&
           (model->model.name + model->model.root).find("gpt-oss") != std::string::npos;
  }

  const FleetModel* base_model() const {
    const Snapshot& fleet = *call_.loop.routing()->fleet;
    const FleetModel* model = fleet.find_model(call_.model);
    return model != nullptr ? &fleet.base_of(*model) : nullptr;
  }

  Task<> try_again() {
    log::warning("Resuming request {} after {} tokens: {}", call_.id, answer_.output_tokens,
                 cause_);
    ++attempts_;
    ledger_.attempts.add();
    if (std::exchange(found_no_engine_, false)) {
      // An engine that failed may be back by then. One that is frozen would never answer.
      failed_engines_ = stalled_engines_;
      if (!co_await sleep_for(kPauseWithoutEngines, &call_.cancellation)) co_return;
    }
    if (!co_await settle()) co_return;
    do {
      std::optional<Request> next = next_request();
      if (!next) co_return stitcher_.give_up(Obstacle::other_context);
      stitcher_.begin_leg();
      co_await run_leg(std::move(*next));
    } while (stitcher_.state() == State::other_context && !std::exchange(chat_differs_, true));
    if (stitcher_.state() == State::other_context) stitcher_.give_up(Obstacle::other_context);
  }

  // Learns from an engine's tokenizer what the failed engine had held back.
  Task<bool> settle() {
    for (int taken_back = 0; !answer_.is_settled && !answer_.obstacle; ++taken_back) {
      LegWriter reply;
      co_await send(detokenization(*request_, answer_.last_tokens()), reply);
      const auto json = JsonView::parse(reply.kept_body());
      const std::optional<std::string> text = json ? (*json)["prompt"].string() : std::nullopt;
      if (!text) {
        note_failure("/detokenize gave " + describe_refusal(reply));
        co_return false;
      }
      answer_.settle(*text);
      // A client that is shown tokens would see the one that was taken back twice.
      if (!answer_.is_settled &&
          (taken_back == kMaxTokensTakenBack || terms_.wants_token_ids || terms_.wants_logprobs)) {
        stitcher_.give_up(Obstacle::unclear_seam);
      }
    }
    co_return !answer_.has_begun || !answer_.obstacle;
  }

  std::optional<Request> next_request() const {
    if (!answer_.has_begun || !request_) return request_;
    if (terms_.max_tokens && *terms_.max_tokens <= answer_.output_tokens) return std::nullopt;
    // Only the chat route knows an engine's own limit on an answer.
    const bool prefers_chat = terms_.needs_chat_route() ||
                              (!terms_.max_tokens && !answer_.has_reasoned && !speaks_harmony());
    if (prefers_chat && !chat_differs_) return chat_continuing(*request_, terms_, answer_);
    const std::optional<uint64_t> left =
        terms_.max_tokens ? *terms_.max_tokens - answer_.output_tokens : room_in_context();
    if (terms_.needs_chat_route() || !left) return std::nullopt;
    return completion_of(*request_, terms_, answer_, *left);
  }

  std::optional<uint64_t> room_in_context() const {
    const FleetModel* model = base_model();
    if (model == nullptr) return std::nullopt;
    const int64_t longest = model->model.context_tokens;
    if (longest <= std::ssize(answer_.context)) return std::nullopt;
    return longest - answer_.context.size();
  }

  // Only an engine that reports token ids can continue an answer.
  std::vector<uint64_t> avoided_engines() const {
    std::vector<uint64_t> avoided = failed_engines_;
    if (!answer_.has_begun) return avoided;
    for (const Member& member : call_.loop.routing()->fleet->members) {
      if (!dialect_of(*member.engine).streams_token_ids()) avoided.push_back(member.engine->serial);
    }
    return avoided;
  }

  Task<> send(Request request, LegWriter& reply) {
    if (attempts_ > 0) call_.received_at = Clock::now();
    const std::vector<uint64_t> avoided = avoided_engines();
    outcome_ = co_await ledger_.dispatcher.dispatch(call_, std::move(request), reply,
                                                    {.avoided_engines = avoided,
                                                     .is_counted = attempts_ == 0,
                                                     .keeps_model = answer_.has_begun,
                                                     .reports_breaks = false});
    // Only the model that began an answer can continue it.
    if (outcome_.target != nullptr) aim_at(call_, *outcome_.target);
  }

  Task<> run_leg(Request request) {
    bool is_stitched = false;
    LegWriter reply([&](const LegWriter::Head& head) -> LegWriter::Sink {
      is_stitched = head.is_event_stream();
      if (!is_stitched) return is_for_client(head) ? hand_over(head) : nullptr;
      if (!std::exchange(has_started_, true)) client_.start_reply(200, head.headers, std::nullopt);
      return [this](std::string_view bytes, bool) { return stitch(bytes); };
    });
    co_await send(std::move(request), reply);
    if (is_over_ || stitcher_.state() == State::other_context) co_return;
    if (!has_started_ && is_gateway_error(reply.head()) && (outcome_.relayed || obstacle())) {
      co_await hand_over(reply.head())(reply.kept_body(), true);
      co_return;
    }
    if (!is_stitched) co_return note_failure("a try gave no stream but " + describe_refusal(reply));

    if (stitcher_.state() != State::done) {
      const bool is_broken = stitcher_.state() == State::broken;
      note_failure(is_broken ? stitcher_.cause() : "the engine ended it early");
      stitcher_.end_if_finished(out_);
    }
    is_over_ = stitcher_.state() == State::done;
    if (is_over_) co_await client_.finish(out_);
  }

  // Until a stream has started, the client gets what it would without resuming, unless an engine
  // took the request and then failed, or answered with something other than a stream.
  bool is_for_client(const LegWriter::Head& head) const {
    if (head.status == 200 && head.has_type("application/json")) return false;
    return !has_started_ && !is_gateway_error(head);
  }

  LegWriter::Sink hand_over(const LegWriter::Head& head) {
    is_over_ = true;
    client_.start_reply(head.status, head.headers, head.content_length);
    return [this](std::string_view bytes, bool last) {
      return last ? client_.finish(bytes) : client_.write(bytes);
    };
  }

  Task<bool> stitch(std::string_view bytes) {
    stitcher_.feed(bytes, out_);
    if (!count_memory()) {
      stitcher_.give_up(Obstacle::memory);
      request_.reset();
    }
    if (answer_.obstacle && answer_.has_begun) request_.reset();
    count_memory();
    is_over_ = !co_await client_.write(out_);
    out_.clear();
    // After [DONE] the reply is read to its end, so that the connection can be used again.
    co_return !is_over_ && (stitcher_.state() == State::open || stitcher_.engine_has_ended());
  }

  void note_failure(std::string cause) {
    // The stitcher hangs up on an engine that it gives up on.
    const bool has_error = outcome_.error && !outcome_.has_fault(http::Fault::cancelled);
    cause_ = has_error && outcome_.relayed ? outcome_.error->cause : std::move(cause);
    found_no_engine_ = !outcome_.relayed && verdict_of_status(outcome_.status) == Verdict::busy;
    if (!outcome_.engine) return;
    failed_engines_.push_back(outcome_.engine->serial);
    if (outcome_.has_fault(http::Fault::timed_out))
      stalled_engines_.push_back(outcome_.engine->serial);
  }

  Task<> end_in_error() {
    outcome_.verdict = Verdict::engine_fault;
    if (!outcome_.error || outcome_.has_fault(http::Fault::cancelled)) {
      outcome_.error = http::Error{http::Fault::disconnected, cause_};
    }
    std::string message = "The answer is incomplete: " + cause_ + ".";
    if (!call_.cancellation.cancelled()) {
      const Obstacle why = *obstacle();
      ledger_.lost[static_cast<size_t>(why)].add();
      message += fmt::format(" It cannot be resumed, because {}.", text_of(why).clause);
      log::warning("Request {}: {}", call_.id, message);
    }
    if (!has_started_) {
      outcome_.status =
          (co_await refuse(call_, client_, openai_error(502, "engine_error", message))).status;
      outcome_.relayed = false;
      co_return;
    }
    // As without resuming, the reply is left unterminated, so that no client takes it for whole.
    co_await client_.write(stream_error_event(Api::chat, message));
  }

  // The filters before this one want to know of the whole stream, not of its last leg.
  void sum_up_legs() {
    if (answer_.prompt_tokens > 0) outcome_.usage = {answer_.prompt_tokens, answer_.output_tokens};
    if (stitcher_.state() != State::done) return;
    ledger_.resumed.add();
    outcome_.error.reset();
    outcome_.verdict = Verdict::success;
  }

  Ledger& ledger_;
  Call call_;  // a copy, since each leg has its own time of arrival
  http::ReplyWriter& client_;
  std::optional<Request> request_;  // let go once it is of no use
  Terms terms_ = Terms::of(*request_);
  Stitcher stitcher_{terms_};
  Answer& answer_ = stitcher_.answer();
  size_t counted_bytes_ = 0;

  Outcome outcome_;  // of the latest leg
  std::string out_;
  bool has_started_ = false;
  bool is_over_ = false;  // the client has its whole reply, or has left
  uint32_t attempts_ = 0;
  std::string cause_;  // of the last failure
  bool found_no_engine_ = false;
  bool chat_differs_ = false;  // the chat route did not arrive at the answer's tokens
  std::vector<uint64_t> failed_engines_;
  std::vector<uint64_t> stalled_engines_;
};

}  // namespace

Task<Outcome> serve_stream(Ledger& ledger, const Call& call, Request request,
                           http::ReplyWriter& client) {
  Stream stream(ledger, call, std::move(request), client);
  co_return co_await stream.run();
}

}  // namespace warmroute::resume
