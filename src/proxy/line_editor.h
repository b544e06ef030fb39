#pragma once

#include <string>

#include "lib/http/reply_writer.h"

namespace warmroute {

// Passes a reply on, and lets a derived class change it line by line.
class LineEditor : public http::ReplyWriter {
 public:
  // A line of more than `max_line_bytes` is passed on before it has ended, and so stays as it is.
  LineEditor(http::ReplyWriter& next, size_t max_line_bytes)
      : next_(next), max_line_bytes_(max_line_bytes) {}

  void start_reply(int status, const http::Headers& headers,
                   std::optional<uint64_t> content_length) final;
  Task<bool> write(std::string_view bytes) final { return next_.write(edited(bytes, false)); }
  Task<bool> finish(std::string_view bytes) final { return next_.finish(edited(bytes, true)); }

 protected:
  // Whether a reply with this head is to be edited.
  virtual bool takes(int status, const http::Headers& headers) const = 0;
  // False only if these whole lines stay as they are.
  virtual bool may_change(std::string_view lines) const = 0;
  // `line` has its line break, unless it is the reply's last.
  virtual void edit(std::string_view line, std::string& out) = 0;

 private:
  // Valid until the next call.
  std::string_view edited(std::string_view bytes, bool is_last);

  http::ReplyWriter& next_;
  const size_t max_line_bytes_;
  bool is_editing_ = true;
  std::string partial_line_;
  std::string edited_;
};

}  // namespace warmroute
