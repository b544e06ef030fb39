#pragma once

#include <memory>
#include <optional>

#include "placement/plan.h"
#include "protocol/reply_scanner.h"
#include "proxy/call.h"
#include "proxy/metrics/traffic.h"

namespace warmroute {

// Accounts for one try at one server: its lease, its timings and the usage in its reply.
// Destroying it before its end counts as a request that the client gave up.
class Attempt {
 public:
  Attempt(Call& call, Leg leg, std::shared_ptr<ServerTraffic> traffic, TimePoint now);
  Attempt(const Attempt&) = delete;
  Attempt& operator=(const Attempt&) = delete;
  ~Attempt() { end(http::Fault::cancelled); }

  void on_head(const http::ResponseHead& head);
  void on_body(std::string_view piece, TimePoint now);
  // Releases the lease. Later calls do nothing.
  void end(std::optional<http::Fault> fault = std::nullopt);

  bool is_event_stream() const { return event_stream_; }
  // Null if the reply is compressed, and so cannot be read.
  const ReplyScanner* scanner() const { return scanner_ ? &*scanner_ : nullptr; }

 private:
  void on_events(uint32_t count, TimePoint now);

  Call& call_;
  Leg leg_;
  std::shared_ptr<ServerTraffic> traffic_;  // null once ended
  AttemptRecord record_;
  std::optional<ReplyScanner> scanner_;
  std::optional<TimePoint> last_event_at_;
  bool event_stream_ = false;
};

}  // namespace warmroute
