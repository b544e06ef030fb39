#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace warmroute {

// Where the first of the words is. They are string literals of one length.
//
// std::string_view::find stops at every quote in JSON, and memmem takes long to start. This
// compares three bytes of each word at 16 places at once.
template <size_t kSize, class... Char>
[[gnu::always_inline]] inline size_t find_word(std::string_view text,
                                               const Char (&... words)[kSize]) {
  using Vector = char __attribute__((vector_size(16)));
  constexpr size_t kLast = kSize - 2;
  static_assert(kLast >= 1);
  constexpr size_t kSpan = sizeof(Vector) + kLast;
  if (text.size() < kSpan) return std::min({text.find(words)...});
  for (size_t at = 0;; at += sizeof(Vector)) {
    at = std::min(at, text.size() - kSpan);
    auto bytes_from = [&](size_t offset) {
      Vector bytes;
      std::memcpy(&bytes, text.data() + at + offset, sizeof bytes);
      return bytes;
    };
    const auto hits = (((bytes_from(0) == words[0]) & (bytes_from(kLast - 1) == words[kLast - 1]) &
                        (bytes_from(kLast) == words[kLast])) |
                       ...);
    uint64_t halves[2];
    std::memcpy(halves, &hits, sizeof halves);
    if ((halves[0] | halves[1]) != 0) [[unlikely]] {
      const size_t found = std::min({text.substr(at, kSpan).find(words)...});
      if (found != std::string_view::npos) return at + found;
    }
    if (at + kSpan == text.size()) return std::string_view::npos;
  }
}

}  // namespace warmroute
