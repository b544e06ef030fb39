#pragma once

#include "lib/base/text.h"
#include "proxy/attempt.h"

namespace warmroute {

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

  static http::Error bad_beginning() {
    return {http::Fault::malformed, "its body is not the JSON that it is labelled as"};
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

}  // namespace warmroute
