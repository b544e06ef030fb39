#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <random>
#include <source_location>
#include <string_view>
#include <vector>

namespace warmroute::fuzz {

// Each target defines this.
void test(std::string_view input);

inline void check(bool holds, const char* invariant,
                  std::source_location where = std::source_location::current()) {
  if (holds) return;
  std::fprintf(stderr, "%s:%u: it is not true that %s\n", where.file_name(), where.line(),
               invariant);
  std::abort();
}

inline bool lies_in(std::string_view part, std::string_view whole) {
  return part.empty() ||
         (part.data() >= whole.data() && part.data() + part.size() <= whole.data() + whole.size());
}

// The text in pieces, always cut in the same way. Each is an allocation of its own, so that
// AddressSanitizer sees a read past its end.
inline std::vector<std::vector<char>> cut(std::string_view text) {
  std::minstd_rand random(std::hash<std::string_view>()(text));
  const size_t longest = size_t{2} << (random() % 7);
  std::vector<std::vector<char>> pieces;
  while (!text.empty()) {
    const std::string_view piece = text.substr(0, 1 + random() % longest);
    pieces.emplace_back(piece.begin(), piece.end());
    text.remove_prefix(piece.size());
  }
  return pieces;
}

inline std::string_view view(const std::vector<char>& bytes) {
  return {bytes.data(), bytes.size()};
}

}  // namespace warmroute::fuzz

// NOLINTNEXTLINE(misc-definitions-in-headers,readability-identifier-naming): one file per program
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  warmroute::fuzz::test({reinterpret_cast<const char*>(data), size});
  return 0;
}
