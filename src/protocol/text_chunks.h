#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace warmroute {

class Request;

inline constexpr uint32_t kChunkBytes = 128;

// Identifies the prefix of a prompt's text that ends at `end`.
struct TextChunk {
  uint64_t hash = 0;  // of all that text, the model and the cache salt
  uint32_t end = 0;   // in bytes of text

  bool operator==(const TextChunk&) const = default;
};

// The prefixes by which this prompt is matched against others, shortest first. The last
// is the whole prompt. Empty if the request has no prompt.
//
// Text is hashed as the client wrote it, escapes and all, and a picture or other medium counts as
// one piece of bounded length. Text is cut every kChunkBytes and at the
// end of each string, and only some of the cuts are returned, so that a long prompt costs an index
// about a hundred look-ups:
// - cuts at most an eighth of their position apart, which two prompts have in common for as far
//   as they agree;
// - the ends of the last messages, where the previous turn of a conversation ended;
// - the last cuts, where a long prompt that differs only near its end parts from another.
std::vector<TextChunk> text_chunks(const Request& request, std::string_view model);

}  // namespace warmroute
