#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace warmroute {

// Finds where a JSON string, array or object ends, 64 bytes at a time and over any number of
// pieces. It follows quotes, escapes and the depth of brackets, and checks nothing else.
struct JsonSkip {
  // `opener` is the quote or bracket that has just passed.
  static JsonSkip after(char opener) { return {opener == '"' ? 0U : 1U, opener == '"'}; }

  // Returns the position after the value, or null if the value goes on past `end`.
  const char* advance(const char* at, const char* end);

  uint64_t depth = 0;
  bool in_string = false;
  bool escaped = false;      // the next byte follows a backslash
  uint64_t depth_bound = 0;  // no less than the greatest depth so far, and at most 64 more
};

// The ways to advance that this processor can run, the fastest last.
using JsonSkipKernel = const char* (*)(JsonSkip& skip, const char* at, const char* end);
std::span<const JsonSkipKernel> json_skip_kernels();

constexpr bool is_json_space(char c) { return c == ' ' || c == '\n' || c == '\t' || c == '\r'; }

inline std::string_view skip_json_space(std::string_view text) {
  while (!text.empty() && is_json_space(text.front())) text.remove_prefix(1);
  return text;
}

// Cuts the value that `text` starts with off it. Empty if there is none, or it does not end.
// Raises `depth_bound`, if given, to the value's.
std::string_view take_json_value(std::string_view& text, uint64_t* depth_bound = nullptr);

}  // namespace warmroute
