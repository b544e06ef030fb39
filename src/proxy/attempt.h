#pragma once

#include <memory>
#include <optional>

#include "protocol/reply_scanner.h"
#include "proxy/call.h"
#include "proxy/metrics/traffic.h"
#include "proxy/prepare.h"

namespace warmroute {

// Follows one try at one server, and judges it. It keeps the lease, the timings and the usage.
// Destroying it before its end counts as a request that the client gave up.
class Attempt {
 public:
  // Takes the lease from `prepared`. `model_traffic` may be null. If `cancellation` fires
  // alone, the router has given the engine up as frozen.
  Attempt(const Call& call, Prepared& prepared, std::shared_ptr<ServerTraffic> traffic,
          ModelTraffic* model_traffic, const Cancellation& cancellation, TimePoint now);
  Attempt(const Attempt&) = delete;
  Attempt& operator=(const Attempt&) = delete;
  ~Attempt() { end(http::Error{http::Fault::cancelled}); }

  void on_head(const http::ResponseHead& head);
  // False if the piece shows no progress, as a stream's comments do not.
  bool on_body(std::string_view piece, TimePoint now);
  // A reply that is not a stream can be judged only as a whole.
  bool wants_whole_body() const { return may_hide_failure_ && scanner_ && !event_stream_; }
  // After the last piece of a reply of which the client has no data.
  void on_whole_body(std::string_view body, TimePoint now);
  // For a reply whose body a gateway does not show. The first takes a good status for an answer.
  void assume_answered();
  void assume_prompt_computed() { leg_.assume_prompt_computed(); }
  // Whatever ends it says nothing of the engine.
  void mark_unjudged() { is_unjudged_ = true; }

  // Gives the verdict and releases the lease. Later calls, and later bytes, change nothing.
  Outcome& end(std::optional<http::Error> error = std::nullopt);

  const Outcome& so_far() const { return outcome_; }
  // Whether a reply with a good status has reported a failure.
  bool has_failed() const { return content_.failure != ReplyContent::Failure::none; }
  bool is_event_stream() const { return event_stream_; }
  // Null if the reply is compressed, and so cannot be read.
  const ReplyScanner* scanner() const { return scanner_ ? &*scanner_ : nullptr; }

 private:
  uint32_t guess_output_tokens() const;
  void on_events(uint32_t count, TimePoint now);
  void on_first_output(TimePoint now);
  void stop_awaiting_output();
  void judge(TimePoint now);
  void judge_content();

  const Call& call_;
  const Cancellation& cancellation_;
  const Cancellation* both_legs_;  // see Prepared
  Leg leg_;
  const Stage stage_;
  const std::shared_ptr<const Provider> provider_;
  std::shared_ptr<ServerTraffic> traffic_;  // null once ended
  ModelTraffic* model_traffic_;
  AttemptRecord record_;
  Outcome outcome_;
  std::optional<ReplyScanner> scanner_;
  std::optional<TimePoint> last_event_at_;
  ReplyContent content_;
  bool event_stream_ = false;
  bool may_hide_failure_;
  uint64_t body_bytes_ = 0;
  uint32_t reported_tokens_ = 1;  // to the leg, which counts the first output as one
  bool is_awaiting_output_ = false;
  bool is_unjudged_ = false;
};

}  // namespace warmroute
