#include "proxy/reply_capture.h"

namespace warmroute {
namespace {

Task<bool> at_once(bool result) { co_return result; }

}  // namespace

void ReplyCapture::start_reply(int status, const http::Headers& headers,
                               std::optional<uint64_t> content_length) {
  status_ = status;
  headers_ = headers;
  if (next_ != nullptr) next_->start_reply(status, headers, content_length);
}

Task<bool> ReplyCapture::write(std::string_view bytes) {
  keep(bytes);
  return next_ != nullptr ? next_->write(bytes) : at_once(!too_long_);
}

Task<bool> ReplyCapture::finish(std::string_view bytes) {
  keep(bytes);
  finished_ = true;
  return next_ != nullptr ? next_->finish(bytes) : at_once(!too_long_);
}

void ReplyCapture::keep(std::string_view bytes) {
  if (too_long_) return;
  too_long_ =
      bytes.size() > max_bytes_ - body_.size() || !charge_.resize(body_.size() + bytes.size());
  if (too_long_) {
    std::string().swap(body_);
    charge_.resize(0);
  } else {
    body_ += bytes;
  }
}

}  // namespace warmroute
