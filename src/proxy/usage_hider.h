#pragma once

#include <string>

#include "lib/http/reply_writer.h"
#include "protocol/splice.h"

namespace warmroute {

// Whether the reply will be a stream that ends without usage, and could be asked for it.
bool streams_without_usage(const Request& request);
void ask_for_usage(Splice& body, const Request& request);

// Takes the event with the usage out of such a stream again, since a client that did not ask for
// it may fail on an event without choices.
class UsageHider final : public http::ReplyWriter {
 public:
  explicit UsageHider(http::ReplyWriter& next) : next_(next) {}

  void start_reply(int status, const http::Headers& headers,
                   std::optional<uint64_t> content_length) override;
  Task<bool> write(std::string_view bytes) override { return next_.write(shown(bytes, false)); }
  Task<bool> finish(std::string_view bytes) override { return next_.finish(shown(bytes, true)); }

 private:
  // Valid until the next call.
  std::string_view shown(std::string_view bytes, bool is_last);

  http::ReplyWriter& next_;
  bool is_stream_ = false;
  bool has_hidden_line_ = false;  // so the blank line that follows goes too
  std::string partial_line_;
  std::string shown_;
};

}  // namespace warmroute
