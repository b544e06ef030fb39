#pragma once

#include <memory>
#include <optional>

#include "placement/plan.h"
#include "protocol/reply_scanner.h"
#include "proxy/call.h"
#include "proxy/metrics/traffic.h"

namespace warmroute {

// Follows one try at one server, and judges it. It keeps the lease, the timings and the usage.
// Destroying it before its end counts as a request that the client gave up.
class Attempt {
 public:
  // `model_traffic` may be null.
  Attempt(const Call& call, Leg leg, std::shared_ptr<ServerTraffic> traffic,
          ModelTraffic* model_traffic, TimePoint now);
  Attempt(const Attempt&) = delete;
  Attempt& operator=(const Attempt&) = delete;
  ~Attempt() { end(http::Error{http::Fault::cancelled}); }

  void on_head(const http::ResponseHead& head);
  void on_body(std::string_view piece, TimePoint now);
  // Gives the verdict and releases the lease. Later calls change nothing.
  Outcome& end(std::optional<http::Error> error = std::nullopt);

  bool is_event_stream() const { return event_stream_; }
  // Null if the reply is compressed, and so cannot be read.
  const ReplyScanner* scanner() const { return scanner_ ? &*scanner_ : nullptr; }

 private:
  void on_events(uint32_t count, TimePoint now);
  Verdict judge() const;

  const Call& call_;
  Leg leg_;
  std::shared_ptr<ServerTraffic> traffic_;  // null once ended
  ModelTraffic* model_traffic_;
  AttemptRecord record_;
  Outcome outcome_;
  std::optional<ReplyScanner> scanner_;
  std::optional<TimePoint> last_event_at_;
  bool event_stream_ = false;
};

}  // namespace warmroute
