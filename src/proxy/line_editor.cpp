#include "proxy/line_editor.h"

namespace warmroute {

void LineEditor::start_reply(int status, const http::Headers& headers,
                             std::optional<uint64_t> content_length) {
  is_editing_ = takes(status, headers);
  next_.start_reply(status, headers, is_editing_ ? std::nullopt : content_length);
}

std::string_view LineEditor::edited(std::string_view bytes, bool is_last) {
  const bool is_whole = partial_line_.empty() && bytes.ends_with('\n');
  if (!is_editing_ || (is_whole && !may_change(bytes))) return bytes;

  edited_.clear();
  for (size_t end; (end = bytes.find('\n')) != std::string_view::npos;
       bytes.remove_prefix(end + 1)) {
    edit(partial_line_ += bytes.substr(0, end + 1), edited_);
    partial_line_.clear();
  }
  partial_line_ += bytes;
  if (partial_line_.size() > max_line_bytes_) {
    edited_ += partial_line_;
    partial_line_.clear();
  } else if (is_last && !partial_line_.empty()) {
    edit(partial_line_, edited_);
  }
  return edited_;
}

}  // namespace warmroute
