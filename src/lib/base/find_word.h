#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace warmroute {

// std::string_view::find stops at every quote in JSON, and memmem takes long to start. This
// compares the word's first and last bytes at 16 places at once.
[[gnu::always_inline]] inline size_t find_word(std::string_view text, std::string_view word) {
  using Vector = char __attribute__((vector_size(16)));
  const size_t span = sizeof(Vector) + word.size() - 1;
  if (text.size() < span) return text.find(word);
  for (size_t at = 0;; at += sizeof(Vector)) {
    at = std::min(at, text.size() - span);
    Vector firsts;
    Vector lasts;
    std::memcpy(&firsts, text.data() + at, sizeof firsts);
    std::memcpy(&lasts, text.data() + at + word.size() - 1, sizeof lasts);
    const auto both = (firsts == word.front()) & (lasts == word.back());
    uint64_t halves[2];
    std::memcpy(halves, &both, sizeof halves);
    if ((halves[0] | halves[1]) != 0) [[unlikely]] {
      const size_t found = text.substr(at, span).find(word);
      if (found != std::string_view::npos) return at + found;
    }
    if (at + span == text.size()) return std::string_view::npos;
  }
}

}  // namespace warmroute
