#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "lib/json/json_view.h"

namespace warmroute::resume {

// What one event of a chat or completion stream carries. With several choices, `text` is theirs
// together and the values are the last one's.
struct Chunk {
  static Chunk read(const JsonView& json);

  bool shows_output() const { return !text.empty() || has_reasoning || has_tool_call; }

  bool has_choice = false;
  bool has_role = false;
  bool has_reasoning = false;
  bool has_tool_call = false;
  bool has_logprobs = false;
  bool has_empty_delta = false;
  std::string text;
  JsonValue finish_reason;  // missing if null
  JsonValue token_ids;
  JsonValue prompt_token_ids;
};

// The members that must stay the same through a stream, as JSON.
struct Identity {
  static Identity of(const JsonView& json);

  std::string id, object, created, model;
};

struct TokenCounts {
  size_t prompt = 0;
  size_t output = 0;
};

// How a chunk is changed on its way to the client.
struct ChunkEdit {
  const Identity& identity;
  bool is_chat = false;
  bool hides_token_ids = false;

  // These are for the chunks of a continuation.
  std::optional<TokenCounts> earlier;  // the true prompt, and the output before this engine's
  size_t earlier_characters = 0;
  std::string_view text;
  std::optional<std::string_view> stop;  // the router has found it, so the answer ends here
};

// These append one event.
void write_chunk(const JsonView& json, const ChunkEdit& edit, std::string& out);
void write_usage_chunk(const Identity& identity, TokenCounts counts, std::string& out);

}  // namespace warmroute::resume
