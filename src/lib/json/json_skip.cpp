#include "lib/json/json_skip.h"

#include <algorithm>
#include <bit>
#include <cstring>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace warmroute {
namespace {

constexpr ptrdiff_t kBlockBytes = 64;
// After this much text without a quote, memchr takes over. Where quotes are frequent it is slower.
constexpr ptrdiff_t kStretchBytes = 8 * kBlockBytes;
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

struct Avx512 {
  [[gnu::target("avx512bw")]] static uint64_t find(const char* block, char c, char ignored = 0) {
    const __m512i bytes = _mm512_or_si512(_mm512_loadu_si512(block), _mm512_set1_epi8(ignored));
    return _mm512_cmpeq_epi8_mask(bytes, _mm512_set1_epi8(c));
  }
};
#elif defined(__aarch64__)
struct Neon {
  // Each byte keeps a bit of its own, and three rounds of pairwise sums gather the bits.
  static uint64_t find(const char* block, char c, char ignored = 0) {
    const uint8x16_t own_bits = vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201));
    auto bits_at = [&](int at) {
      const uint8x16_t bytes = vld1q_u8(reinterpret_cast<const uint8_t*>(block + at));
      return vandq_u8(vceqq_u8(vorrq_u8(bytes, vdupq_n_u8(ignored)), vdupq_n_u8(c)), own_bits);
    };
    const uint8x16_t sums =
        vpaddq_u8(vpaddq_u8(bits_at(0), bits_at(16)), vpaddq_u8(bits_at(32), bits_at(48)));
    return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(sums, sums)), 0);
  }
};
#endif

// Of the backslashes in a run, the first, third and so on escape the byte after them. Subtracting
// a run from alternating bits tells whether it starts at an odd or an even place. The previous
// block comes in last, so that the processor can work on several blocks at once.
uint64_t escaping_backslashes(uint64_t backslashes, bool first_is_escaped) {
  constexpr uint64_t kOddBits = 0xaaaaaaaaaaaaaaaa;
  const uint64_t escaping =
      (((backslashes << 1 | kOddBits) - backslashes) ^ kOddBits) & backslashes;
  const uint64_t first_run = backslashes & ~(backslashes + 1);
  return escaping ^ (first_is_escaped ? first_run : 0);
}

// Sets the bits from each opening quote to just before its closing one.
uint64_t between_quotes(uint64_t quotes) {
  for (int shift = 1; shift < 64; shift *= 2) quotes ^= quotes << shift;
  return quotes;
}

// Returns how many of the block's `size` bytes finish the value, or 0 if it goes on.
template <class Finder>
[[gnu::always_inline]] inline int skip_block(JsonSkip& skip, const char* block, ptrdiff_t size) {
  const uint64_t escaping = escaping_backslashes(Finder::find(block, '\\'), skip.escaped);
  const uint64_t quotes = Finder::find(block, '"') & ~(escaping << 1 | uint64_t{skip.escaped});
  skip.escaped = (escaping >> (size - 1)) != 0;
  if (skip.in_string && quotes == 0) [[likely]] {
    return 0;
  }
  if (skip.depth == 0) return std::countr_zero(quotes) + 1;

  const uint64_t outside = between_quotes(quotes) ^ (skip.in_string ? 0 : ~uint64_t{0});
  skip.in_string = (outside >> 63) == 0;
  const uint64_t opens = Finder::find(block, '{', kBracketBit) & outside;
  const uint64_t closes = Finder::find(block, '}', kBracketBit) & outside;
  skip.depth_bound = std::max(skip.depth_bound, skip.depth + std::popcount(opens));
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

// Within a string, goes to the next quote or to the end.
const char* jump_to_quote(bool& escaped, const char* at, const char* end) {
  const auto* quote = static_cast<const char*>(std::memchr(at, '"', end - at));
  const char* stop = quote != nullptr ? quote : end;
  const char* run = stop;
  while (run != at && run[-1] == '\\') --run;
  escaped = ((stop - run) % 2 != 0) != (run == at && escaped);
  return stop;
}

template <class Finder>
[[gnu::always_inline]] inline const char* find_end(JsonSkip& skip, const char* at,
                                                   const char* end) {
  while (end - at >= kBlockBytes) {
    uint64_t quotes = 0;
    for (const char* last = at + std::min(kStretchBytes, end - at) - kBlockBytes; at <= last;
         at += kBlockBytes) {
      quotes |= Finder::find(at, '"');
      if (int used = skip_block<Finder>(skip, at, kBlockBytes)) return at + used;
    }
    if (quotes == 0 && skip.in_string) {
      bool escaped = skip.escaped;
      at = jump_to_quote(escaped, at, end);
      skip.escaped = escaped;
    }
  }
  if (at != end) {
    char last[kBlockBytes] = {};
    std::memcpy(last, at, end - at);
    if (int used = skip_block<Finder>(skip, last, end - at)) return at + used;
  }
  return nullptr;
}

template <class Finder>
[[gnu::always_inline]] inline const char* skip_blocks(JsonSkip& saved, const char* at,
                                                      const char* end) {
  JsonSkip skip = saved;  // a copy stays in registers
  const char* found = find_end<Finder>(skip, at, end);
  saved = skip;
  return found;
}

const char* skip_portably(JsonSkip& skip, const char* at, const char* end) {
  return skip_blocks<Portable>(skip, at, end);
}

#if defined(__x86_64__)
[[gnu::target("avx2,bmi,popcnt")]] const char* skip_with_avx2(JsonSkip& skip, const char* at,
                                                              const char* end) {
  return skip_blocks<Avx2>(skip, at, end);
}

[[gnu::target("avx512bw,bmi,popcnt")]] const char* skip_with_avx512(JsonSkip& skip, const char* at,
                                                                    const char* end) {
  return skip_blocks<Avx512>(skip, at, end);
}
#elif defined(__aarch64__)
const char* skip_with_neon(JsonSkip& skip, const char* at, const char* end) {
  return skip_blocks<Neon>(skip, at, end);
}
#endif

// The size of the string that `text` starts with if it is as short and plain as most keys, or 0.
size_t short_string_size(std::string_view text) {
  constexpr size_t kLongest = 12;
  for (size_t i = 1; i < std::min(text.size(), kLongest) && text[i] != '\\'; ++i) {
    if (text[i] == '"') return i + 1;
  }
  return 0;
}

bool ends_scalar(char c) { return c == ',' || c == '}' || c == ']' || is_json_space(c); }

}  // namespace

std::span<const JsonSkipKernel> json_skip_kernels() {
#if defined(__x86_64__)
  static constexpr JsonSkipKernel kKernels[] = {skip_portably, skip_with_avx2, skip_with_avx512};
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi");
  // Processors from before VBMI2 lower their clock for 512-bit work.
  const bool has_avx512 = has_avx2 && __builtin_cpu_supports("avx512vbmi2");
  return {kKernels, has_avx512 ? 3U : has_avx2 ? 2U : 1U};
#elif defined(__aarch64__)
  static constexpr JsonSkipKernel kKernels[] = {skip_portably, skip_with_neon};
  return kKernels;
#else
  static constexpr JsonSkipKernel kKernels[] = {skip_portably};
  return kKernels;
#endif
}

const char* JsonSkip::advance(const char* at, const char* end) {
  static const JsonSkipKernel fastest = json_skip_kernels().back();
  return fastest(*this, at, end);
}

std::string_view take_json_value(std::string_view& text, uint64_t* depth_bound) {
  if (text.empty()) return {};
  const char opener = text.front();
  size_t size = opener == '"' ? short_string_size(text) : 0;
  if (opener != '"' && opener != '[' && opener != '{') {
    while (size < text.size() && !ends_scalar(text[size])) ++size;
  } else if (size == 0) {
    JsonSkip skip = JsonSkip::after(opener);
    const char* end = skip.advance(text.data() + 1, text.data() + text.size());
    if (depth_bound != nullptr) *depth_bound = std::max(*depth_bound, skip.depth_bound);
    if (end != nullptr) size = end - text.data();
  }
  const std::string_view value = text.substr(0, size);
  text.remove_prefix(size);
  return value;
}

}  // namespace warmroute
