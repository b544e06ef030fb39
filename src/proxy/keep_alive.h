#pragma once

#include "lib/async/ticker.h"
#include "lib/http/exchange.h"
#include "proxy/call.h"
#include "proxy/early_head.h"
#include "proxy/settings.h"

namespace warmroute {

// Stands before the client of a stream, and sends it a comment whenever the stream has been silent
// for an interval, so that no load balancer in between takes it for idle.
class KeepAlive final : public http::ReplyWriter, Ticker::Listener {
 public:
  KeepAlive(const Call& call, http::Exchange& exchange, const KeepAliveSettings& settings);

  void start_reply(int status, const http::Headers& headers,
                   std::optional<uint64_t> content_length) override;
  Task<bool> write(std::string_view bytes) override;
  Task<bool> finish(std::string_view bytes) override;

 private:
  void on_tick(TimePoint now) override;

  const Call& call_;
  http::Exchange& exchange_;
  const KeepAliveSettings& settings_;
  EarlyHead out_;
  TimePoint silent_since_;
  bool has_written_ = false;  // since the last tick
  bool takes_comments_ = false;
  bool is_between_events_ = true;
};

}  // namespace warmroute
