#include "proxy/early_head.h"

#include "lib/base/text.h"
#include "proxy/errors.h"

namespace warmroute {

bool opens_event_stream(int status, const http::Headers& headers) {
  return status == 200 &&
         starts_with_ignoring_case(headers.find("content-type").value_or(""),
                                   "text/event-stream") &&
         !headers.find("content-encoding");
}

void EarlyHead::open(const http::Headers& headers) {
  if (!std::exchange(is_open_, true)) next_->start_reply(200, headers, std::nullopt);
}

void EarlyHead::start_reply(int status, const http::Headers& headers,
                            std::optional<uint64_t> content_length) {
  if (is_open_) {
    other_status_ = opens_event_stream(status, headers) ? 0 : status;
  } else if (forbids_retry_ && status >= 500) {
    next_->start_reply(
        status, http::Headers(headers).remove("x-should-retry").add("X-Should-Retry", "false"),
        content_length);
  } else {
    next_->start_reply(status, headers, content_length);
  }
}

Task<bool> EarlyHead::write(std::string_view bytes) {
  return other_status_ == 0 ? next_->write(bytes) : keep(bytes, false);
}

Task<bool> EarlyHead::finish(std::string_view bytes) {
  return other_status_ == 0 ? next_->finish(bytes) : keep(bytes, true);
}

Task<bool> EarlyHead::keep(std::string_view bytes, bool last) {
  constexpr size_t kMaxErrorBytes = 64 << 10;
  other_body_ += bytes.substr(0, kMaxErrorBytes - other_body_.size());
  co_return !last || co_await next_->finish(refusal_event(api_, other_status_, other_body_));
}

}  // namespace warmroute
