#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace warmroute {

class Request;

// Stands for a prompt's text from its start to `end`.
struct TextChunk {
  uint64_t hash = 0;  // of all that text, the model and the cache salt
  uint32_t end = 0;   // in bytes of text

  bool operator==(const TextChunk&) const = default;
};

// The places at which another prompt may be found to share this one's start, in order. The last
// is the whole prompt. Empty if the request has no prompt.
std::vector<TextChunk> text_chunks(const Request& request, std::string_view model);

}  // namespace warmroute
