#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "protocol/reply_content.h"
#include "protocol/reply_fields.h"

namespace warmroute {

// Reads what the router wants to know from an engine's reply as it passes. The result does not
// depend on how the reply is cut into pieces, and memory is bounded.
class ReplyScanner {
 public:
  explicit ReplyScanner(bool event_stream) : event_stream_(event_stream) {}

  // Returns how many events with data this piece completed; 0 if the reply is not a stream.
  uint32_t feed(std::string_view piece);

  // The latest counts that the engine has sent.
  const Usage& usage() const { return fields_.usage(); }
  // Of a stream: about how many tokens an event holds, judged by the text in a sample of them.
  // Speculative decoding and vLLM's --stream-interval make it more than 1.
  double tokens_per_event() const { return tokens_per_event_; }
  // The id (resp_...) of a Responses reply, or empty while none has passed.
  std::string_view response_id() const { return fields_.response_id(); }
  // Of a stream: whether it had output before any failure, and its first failure.
  const ReplyContent& content() const { return content_; }
  bool is_in_data() const { return line_ == Line::data; }
  // Whether an event of the router's own could follow what has been fed.
  bool between_events() const { return event_stream_ && !event_has_lines_ && line_ == Line::blank; }

  // Whether what has been fed ends with a whole line, or with "data: [DONE]".
  bool could_end_here() const { return line_ == Line::blank || done_bytes_ == kDone.size(); }

 private:
  static constexpr std::string_view kDone = "[DONE]";

  // What the current line is, as far as it has come.
  enum class Line : uint8_t { blank, naming_data, data, other };

  void read_line(std::string_view text, bool ends);
  void read_data(std::string_view data);
  void sample_text(std::string_view data);
  // Returns whether this completed an event with data.
  bool end_line();

  bool event_stream_;
  bool event_has_lines_ = false;
  bool event_has_data_ = false;
  Line line_ = Line::blank;
  uint8_t name_bytes_ = 0;  // how much of "data:" has passed
  uint8_t done_bytes_ = 0;  // how much of the data is kDone's start; above its size if none
  uint32_t output_events_ = 0;
  uint32_t sampled_events_ = 0;
  uint32_t sampled_bytes_ = 0;
  float tokens_per_event_ = 1;
  ReplyFields fields_;
  ReplyContent content_;
  std::string partial_data_;  // of a line that comes in pieces
};

}  // namespace warmroute
