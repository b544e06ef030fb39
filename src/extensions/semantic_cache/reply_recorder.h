#pragma once

#include <optional>
#include <string>

#include "extensions/semantic_cache/stream_assembler.h"
#include "lib/http/reply_writer.h"

namespace warmroute::semantic {

struct Recording {
  // It may compute for long.
  std::optional<std::string> answer() const;

  std::string completion;
  std::string content_encoding;
};

// Wraps another writer, and records a successful reply. Unlike ReplyCapture it holds a stream's
// text only, which is a fiftieth of its bytes.
class ReplyRecorder final : public http::ReplyWriter {
 public:
  explicit ReplyRecorder(http::ReplyWriter& next) : next_(&next) {}

  void start_reply(int status, const http::Headers& headers,
                   std::optional<uint64_t> content_length) override;
  Task<bool> write(std::string_view bytes) override;
  Task<bool> finish(std::string_view bytes) override;

  std::optional<Recording> take();

 private:
  enum class Kind { none, whole, stream };

  void note(std::string_view bytes);

  http::ReplyWriter* next_;
  Kind kind_ = Kind::none;
  Recording whole_;
  StreamAssembler stream_;
};

}  // namespace warmroute::semantic
