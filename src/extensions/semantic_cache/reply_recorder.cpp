#include "extensions/semantic_cache/reply_recorder.h"

#include "extensions/semantic_cache/answer.h"
#include "lib/base/text.h"
#include "protocol/decoding.h"

namespace warmroute::semantic {

std::optional<std::string> Recording::answer() const {
  if (content_encoding.empty()) return answer_in(completion);
  const auto decoded = decode_body(content_encoding, completion, kMaxAnswerBytes);
  return decoded ? answer_in(decoded->view()) : std::nullopt;
}

void ReplyRecorder::start_reply(int status, const http::Headers& headers,
                                std::optional<uint64_t> content_length) {
  if (status == 200) {
    const std::string_view type = headers.find("content-type").value_or("");
    kind_ = starts_with_ignoring_case(type, "text/event-stream") ? Kind::stream : Kind::whole;
    whole_.content_encoding = headers.find("content-encoding").value_or("");
  }
  next_->start_reply(status, headers, content_length);
}

Task<bool> ReplyRecorder::write(std::string_view bytes) {
  note(bytes);
  return next_->write(bytes);
}

Task<bool> ReplyRecorder::finish(std::string_view bytes) {
  note(bytes);
  return next_->finish(bytes);
}

void ReplyRecorder::note(std::string_view bytes) {
  if (kind_ == Kind::stream) stream_.feed(bytes);
  if (kind_ != Kind::whole) return;
  if (whole_.completion.size() + bytes.size() <= kMaxAnswerBytes) {
    whole_.completion += bytes;
  } else {
    kind_ = Kind::none;
  }
}

// A body that was cut short is no valid JSON, so nothing here asks whether the reply finished.
std::optional<Recording> ReplyRecorder::take() {
  if (kind_ == Kind::whole) return std::move(whole_);
  std::optional<std::string> completion = stream_.completion();
  if (!completion) return std::nullopt;
  return Recording{std::move(*completion)};
}

}  // namespace warmroute::semantic
