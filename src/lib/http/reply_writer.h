#pragma once

#include <optional>
#include <string_view>

#include "lib/async/task.h"
#include "lib/http/message.h"

namespace warmroute::http {

// Where a reply goes: a client, or something that stands before or in place of one. Calls that
// give a bool give false when the reader is gone. A reply that is never finished is broken off.
class ReplyWriter {
 public:
  // Without a length the reply is chunked. The head goes out with the next write or finish.
  virtual void start_reply(int status, const Headers& headers,
                           std::optional<uint64_t> content_length) = 0;
  // These wait while the reader is slow, and are done with `bytes` before they first wait.
  virtual Task<bool> write(std::string_view bytes) = 0;
  virtual Task<bool> finish(std::string_view bytes = {}) = 0;

  Task<bool> respond(Response response);

 protected:
  ~ReplyWriter() = default;
};

}  // namespace warmroute::http
