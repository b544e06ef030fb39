#pragma once

#include <cstdint>
#include <optional>

#include "extensions/resume/obstacle.h"
#include "extensions/resume/stop_strings.h"
#include "protocol/request.h"

namespace warmroute::resume {

// What a streamed chat or completion asks for, as far as that bears on continuing it.
struct Terms {
  static Terms of(const Request& request);

  // Only the chat route can parse tool calls, load media and write a chat's logprobs.
  bool needs_chat_route() const { return is_chat && (offers_tools || has_media || wants_logprobs); }

  std::optional<Obstacle> obstacle;
  bool is_chat = false;
  bool offers_tools = false;
  bool has_media = false;
  bool wants_logprobs = false;
  bool wants_token_ids = false;
  bool wants_usage = false;
  std::optional<uint64_t> max_tokens;
  uint64_t min_tokens = 0;
  StopStrings stops;
};

}  // namespace warmroute::resume
