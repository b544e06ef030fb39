#include "request/json_skip.h"

#include <bit>
#include <cstring>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace warmroute {
namespace {

constexpr ptrdiff_t kBlockBytes = 64;
// '[' and ']' differ from '{' and '}' in this bit alone.
constexpr char kBracketBit = 0x20;

// Each of these gives a bit for every byte of a block that, with the bits of `ignored` set, is `c`.
struct Portable {
  static uint64_t find(const char* block, char c, char ignored = 0) {
    static_assert(std::endian::native == std::endian::little);
    using Vector = char __attribute__((vector_size(16)));
    uint64_t found = 0;
    for (int at = 0; at < kBlockBytes; at += 16) {
      Vector bytes;
      std::memcpy(&bytes, block + at, sizeof bytes);
      const auto equal = (bytes | ignored) == c;
      uint64_t halves[2];
      std::memcpy(halves, &equal, sizeof halves);
      found |= (one_bit_a_byte(halves[0]) | one_bit_a_byte(halves[1]) << 8) << at;
    }
    return found;
  }
  static uint64_t one_bit_a_byte(uint64_t bytes) {
    return (bytes & 0x8040201008040201) * 0x0101010101010101 >> 56;
  }
};

#if defined(__x86_64__)
struct Avx2 {
  [[gnu::target("avx2")]] static uint64_t find(const char* block, char c, char ignored = 0) {
    uint64_t found = 0;
    for (int at = 0; at < kBlockBytes; at += 32) {
      const __m256i bytes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(block + at));
      const __m256i equal =
          _mm256_cmpeq_epi8(_mm256_or_si256(bytes, _mm256_set1_epi8(ignored)), _mm256_set1_epi8(c));
      found |= uint64_t{static_cast<uint32_t>(_mm256_movemask_epi8(equal))} << at;
    }
    return found;
  }
};
#endif

// Of the backslashes in a run, the first, third and so on escape the byte after them. Subtracting
// a run from alternating bits tells whether it starts at an odd or an even place.
uint64_t escaping_backslashes(uint64_t backslashes) {
  constexpr uint64_t kOddBits = 0xaaaaaaaaaaaaaaaa;
  return (((backslashes << 1 | kOddBits) - backslashes) ^ kOddBits) & backslashes;
}

// Sets the bits from each opening quote to just before its closing one.
uint64_t between_quotes(uint64_t quotes) {
  for (int shift = 1; shift < 64; shift *= 2) quotes ^= quotes << shift;
  return quotes;
}

// Returns how many of the block's `size` bytes finish the value, or 0 if it goes on.
template <class Finder>
[[gnu::always_inline]] inline int skip_block(JsonSkip& skip, const char* block, ptrdiff_t size) {
  const uint64_t first_escaped = skip.escaped;
  const uint64_t escaping = escaping_backslashes(Finder::find(block, '\\') & ~first_escaped);
  const uint64_t quotes = Finder::find(block, '"') & ~(escaping << 1 | first_escaped);
  skip.escaped = (escaping >> (size - 1)) != 0;
  if (skip.in_string && quotes == 0) [[likely]] {
    return 0;
  }
  if (skip.depth == 0) return std::countr_zero(quotes) + 1;

  const uint64_t outside = between_quotes(quotes) ^ (skip.in_string ? 0 : ~uint64_t{0});
  skip.in_string = (outside >> 63) == 0;
  const uint64_t opens = Finder::find(block, '{', kBracketBit) & outside;
  const uint64_t closes = Finder::find(block, '}', kBracketBit) & outside;
  if (static_cast<uint64_t>(std::popcount(closes)) < skip.depth) {
    skip.depth += std::popcount(opens) - std::popcount(closes);
    return 0;
  }
  for (uint64_t brackets = opens | closes; brackets != 0; brackets &= brackets - 1) {
    const int at = std::countr_zero(brackets);
    skip.depth += (opens >> at & 1) * 2 - 1;
    if (skip.depth == 0) return at + 1;
  }
  return 0;
}

template <class Finder>
[[gnu::always_inline]] inline const char* skip_blocks(JsonSkip& saved, const char* at,
                                                      const char* end) {
  JsonSkip skip = saved;  // a copy stays in registers
  for (; end - at >= kBlockBytes; at += kBlockBytes) {
    if (int used = skip_block<Finder>(skip, at, kBlockBytes)) return at + used;
  }
  if (at != end) {
    char last[kBlockBytes] = {};
    std::memcpy(last, at, end - at);
    if (int used = skip_block<Finder>(skip, last, end - at)) return at + used;
  }
  saved = skip;
  return nullptr;
}

const char* skip_portably(JsonSkip& skip, const char* at, const char* end) {
  return skip_blocks<Portable>(skip, at, end);
}

#if defined(__x86_64__)
[[gnu::target("avx2,bmi,popcnt")]] const char* skip_with_avx2(JsonSkip& skip, const char* at,
                                                              const char* end) {
  return skip_blocks<Avx2>(skip, at, end);
}
#endif

bool ends_scalar(char c) { return c == ',' || c == '}' || c == ']' || is_json_space(c); }

}  // namespace

std::span<const JsonSkipKernel> json_skip_kernels() {
#if defined(__x86_64__)
  static constexpr JsonSkipKernel kKernels[] = {skip_portably, skip_with_avx2};
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi");
  return {kKernels, has_avx2 ? 2U : 1U};
#else
  static constexpr JsonSkipKernel kKernels[] = {skip_portably};
  return kKernels;
#endif
}

const char* JsonSkip::advance(const char* at, const char* end) {
  return json_skip_kernels().back()(*this, at, end);
}

std::string_view take_json_value(std::string_view& text) {
  if (text.empty()) return {};
  size_t size = 0;
  if (const char opener = text.front(); opener == '"' || opener == '[' || opener == '{') {
    const char* end = JsonSkip::after(opener).advance(text.data() + 1, text.data() + text.size());
    if (end != nullptr) size = end - text.data();
  } else {
    while (size < text.size() && !ends_scalar(text[size])) ++size;
  }
  const std::string_view value = text.substr(0, size);
  text.remove_prefix(size);
  return value;
}

}  // namespace warmroute
