#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "protocol/reply_fields.h"

// The events of a /v1/realtime socket, each of which is one JSON text.
namespace warmroute {

// Adds up the usage in a server's events, which arrive in pieces. Memory is bounded.
class RealtimeUsage {
 public:
  void feed(std::string_view piece);
  void end_event();

  // A transcription that was left unfinished has no usage, so each of its deltas counts as a token.
  Usage total() const;

 private:
  ReplyFields fields_;
  std::string start_;  // of the event, where its type is
  uint64_t prompt_tokens_ = 0;
  uint64_t output_tokens_ = 0;
  uint64_t uncounted_deltas_ = 0;
};

// A client's session.update with the model `from` changed to `to`. Nothing for any other event.
std::optional<std::string> rename_session_model(std::string_view event, std::string_view from,
                                                std::string_view to);

}  // namespace warmroute
