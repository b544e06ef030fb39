#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "lib/base/big_endian.h"
#include "lib/base/text.h"

namespace warmroute::spans {

template <size_t kBytes>
struct Id {
  std::array<char, kBytes> raw{};

  // Nothing unless the text is lower-case hexadecimal, of the right length and not all zeros.
  static std::optional<Id> parse(std::string_view text) {
    if (text.size() != 2 * kBytes || text.find_first_not_of("0123456789abcdef") != text.npos) {
      return std::nullopt;
    }
    Id id;
    for (size_t i = 0; i < kBytes; ++i) {
      id.raw[i] = static_cast<char>(hex_value(text[2 * i]) * 16 + hex_value(text[2 * i + 1]));
    }
    return id == Id() ? std::nullopt : std::optional(id);
  }

  std::string_view bytes() const { return {raw.data(), kBytes}; }

  void append_hex(std::string& out) const {
    char text[2 * kBytes];
    char* next = text;
    for (unsigned char byte : raw) {
      *next++ = "0123456789abcdef"[byte >> 4];
      *next++ = "0123456789abcdef"[byte & 15];
    }
    out.append(text, sizeof text);
  }

  std::string hex() const {
    std::string text;
    append_hex(text);
    return text;
  }

  // From the last 56 bits, which W3C Trace Context asks to be random. It lies in [0, 1).
  double fraction() const {
    return static_cast<double>(from_big_endian(bytes().substr(kBytes - 7)) >> 3) * 0x1p-53;
  }

  bool operator==(const Id&) const = default;
};

using TraceId = Id<16>;
using SpanId = Id<8>;

// Any thread.
TraceId random_trace_id();
SpanId random_span_id();

}  // namespace warmroute::spans
