#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "protocol/request.h"
#include "tokenizer/prompt.h"

namespace warmroute {

// The two ways to ask an engine for a request's ids. The render route takes the request itself, so
// it is exact, but it is often off. /tokenize is always there, and takes only a text or a chat.
struct EngineQuestion {
  // Cuts `prompt` at its first media, so that no engine fetches an image twice.
  static EngineQuestion about(const Request& request, Prompt& prompt, std::string_view model);

  // Has no render route.
  static EngineQuestion about(const Prompt& prompt, std::string_view model);

  std::string render_path;  // empty if the request cannot go that way
  std::string render_body;
  std::string tokenize_body;
  bool has_text = true;  // so its ids cannot be an empty list
};

// The ids in a reply of either route.
std::optional<Tokens> read_engine_ids(std::string_view reply);

}  // namespace warmroute
