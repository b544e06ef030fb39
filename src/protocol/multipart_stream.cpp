#include "protocol/multipart_stream.h"

#include <algorithm>

#include "protocol/multipart_syntax.h"

namespace warmroute {

FormStream::FormStream(std::string_view content_type, Listener listener)
    : delimiter_(multipart::delimiter_of(content_type).value_or("")),
      listener_(std::move(listener)),
      state_(delimiter_.empty() ? State::malformed : State::preamble) {}

bool FormStream::feed(std::string_view piece) {
  const auto is_open = [this] { return state_ != State::ended && state_ != State::malformed; };
  if (is_open()) unread_ += piece;
  std::string_view text = unread_;
  for (bool moved = true; moved && is_open();) {
    moved = state_ == State::head ? take_head(text) : take_content(text);
  }
  unread_.erase(0, unread_.size() - text.size());
  return state_ != State::malformed;
}

bool FormStream::take_head(std::string_view& text) {
  const std::optional<FormPart> part = multipart::parse_part(text);
  if (!part) {
    if (text.size() >= multipart::kMaxPartHeadBytes || text.find("\r\n\r\n") != text.npos) {
      state_ = State::malformed;
    }
    return false;
  }
  text = part->content;
  state_ = State::content;
  listener_.on_part({part->name, part->filename});
  return true;
}

bool FormStream::take_content(std::string_view& text) {
  const std::string_view delimiter =
      state_ == State::preamble ? multipart::opening_of(delimiter_) : std::string_view(delimiter_);
  const size_t end = multipart::find_delimiter(text, delimiter);
  const bool ends = end != multipart::kNowhere;
  // Hold back the tail, because a delimiter is recognised only once two more bytes follow it.
  const size_t certain = ends ? end : text.size() - std::min(text.size(), delimiter.size() + 1);
  if (state_ == State::content && certain > 0) listener_.on_content(text.substr(0, certain));
  text.remove_prefix(certain);
  if (!ends) return false;
  text.remove_prefix(delimiter.size());
  state_ = text.starts_with("--") ? State::ended : State::head;
  return true;
}

}  // namespace warmroute
