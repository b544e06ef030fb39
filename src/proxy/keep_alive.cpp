#include "proxy/keep_alive.h"

#include "proxy/reply_headers.h"

namespace warmroute {

KeepAlive::KeepAlive(const Call& call, http::Exchange& exchange, const KeepAliveSettings& settings)
    : call_(call),
      exchange_(exchange),
      settings_(settings),
      out_(exchange, call.api->api),
      silent_since_(call.received_at) {
  call.loop.ticker().add(*this);
}

void KeepAlive::start_reply(int status, const http::Headers& headers,
                            std::optional<uint64_t> content_length) {
  takes_comments_ |= !content_length && opens_event_stream(status, headers);
  out_.start_reply(status, headers, content_length);
}

Task<bool> KeepAlive::write(std::string_view bytes) {
  has_written_ = true;
  if (!bytes.empty()) is_between_events_ = bytes.ends_with("\n\n") || bytes.ends_with("\n\r\n");
  return out_.write(bytes);
}

Task<bool> KeepAlive::finish(std::string_view bytes) {
  takes_comments_ = false;
  return out_.finish(bytes);
}

void KeepAlive::on_tick(TimePoint now) {
  if (std::exchange(has_written_, false)) silent_since_ = now;
  if (now - silent_since_ < settings_.interval) return;
  silent_since_ = now;
  if (settings_.in_queue && exchange_.status() == 0 && call_.api->generates_text) {
    http::Headers headers;
    headers.add("Content-Type", "text/event-stream; charset=utf-8");
    add_request_id(headers, call_);
    out_.open(headers);
    takes_comments_ = true;
  }
  if (takes_comments_ && is_between_events_) exchange_.write_if_idle(": keep-alive\n\n");
}

}  // namespace warmroute
