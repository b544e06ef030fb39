#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace warmroute {

// In OpenAI's terms: the prompt's tokens include the cached ones.
struct Usage {
  std::optional<uint32_t> prompt_tokens;
  std::optional<uint32_t> output_tokens;
  std::optional<uint32_t> cached_tokens;

  bool operator==(const Usage&) const = default;
};

// Reads what the router wants to know from an engine's reply as it passes. The result does not
// depend on how the reply is cut into pieces, and memory does not grow with the reply.
class ReplyScanner {
 public:
  explicit ReplyScanner(bool event_stream) : event_stream_(event_stream) {}

  // Returns how many events with data this piece completed; 0 if the reply is not a stream.
  uint32_t feed(std::string_view piece);

  // The latest counts that the engine has sent.
  const Usage& usage() const { return usage_; }
  // The id (resp_...) of a Responses reply, or empty while none has passed.
  std::string_view response_id() const { return response_id_; }
  // Whether an event of the router's own could follow what has been fed.
  bool between_events() const { return between_events_; }

 private:
  bool event_stream_;
  bool between_events_ = true;
  Usage usage_;
  std::string response_id_;
};

}  // namespace warmroute
