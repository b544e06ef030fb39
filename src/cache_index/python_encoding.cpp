#include "cache_index/python_encoding.h"

#include <bit>

namespace warmroute {
namespace {

constexpr size_t kPickleHeadBytes = 11;

// Writes into a buffer that has room for any encoding of `items` numbers or characters.
class Writer {
 public:
  Writer(std::string& buffer, size_t items) {
    buffer.resize(48 + items * 7);
    start_ = next_ = buffer.data();
  }

  void byte(uint64_t value) { *next_++ = static_cast<char>(value); }
  void bytes(std::string_view text) { next_ += text.copy(next_, text.size()); }
  void little_endian(uint8_t tag, uint64_t value, size_t width) {
    byte(tag);
    for (size_t i = 0; i < width; ++i) byte(i < 8 ? value >> (i * 8) : 0);
  }
  void big_endian(uint8_t tag, uint64_t value, size_t width) {
    byte(tag);
    while (width-- > 0) byte(value >> (width * 8));
  }
  std::string_view written() const { return {start_, next_}; }

  void cbor_head(uint8_t major, uint64_t value) {
    if (value < 24) return byte(major + value);
    if (value <= 0xFF) return big_endian(major + 24, value, 1);
    if (value <= 0xFFFF) return big_endian(major + 25, value, 2);
    if (value <= 0xFFFFFFFF) return big_endian(major + 26, value, 4);
    big_endian(major + 27, value, 8);
  }

  void pickle_integer(uint64_t value) {
    if (value <= 0xFF) return little_endian('K', value, 1);
    if (value <= 0xFFFF) return little_endian('M', value, 2);
    if (value <= 0x7FFFFFFF) return little_endian('J', value, 4);
    auto width = static_cast<uint8_t>(std::bit_width(value) / 8 + 1);  // with the sign bit
    byte(0x8A);
    little_endian(width, value, width);
  }
  void start_pickle() { next_ += kPickleHeadBytes; }
  void end_pickle() {
    bytes("\x94.");
    char* end = next_;
    next_ = start_;
    bytes("\x80\x05");
    little_endian(0x95, end - start_ - kPickleHeadBytes, 8);
    next_ = end;
  }

 private:
  char* start_;
  char* next_;
};

constexpr uint8_t kCborInteger = 0x00;
constexpr uint8_t kCborText = 0x60;
constexpr uint8_t kCborArray = 0x80;
constexpr uint8_t kCborNull = 0xF6;

}  // namespace

std::string pickle_of_text(std::string_view text) {
  std::string buffer;
  Writer out(buffer, text.size());
  out.start_pickle();
  out.little_endian(0x8C, text.size(), 1);
  out.bytes(text);
  out.end_pickle();
  return std::string(out.written());
}

std::string cbor_of_text(std::string_view text) {
  std::string buffer;
  Writer out(buffer, text.size());
  out.cbor_head(kCborText, text.size());
  out.bytes(text);
  return std::string(out.written());
}

std::string_view pickle_of_chunk(uint64_t previous, std::span<const uint32_t> tokens,
                                 ChunkExtra extra, std::string& buffer) {
  // A tuple of up to three items has an opcode of its own; a longer one starts with a mark.
  auto short_tuple = [](size_t items) { return 0x84 + items; };
  bool marked = tokens.size() > 3;
  Writer out(buffer, tokens.size());
  out.start_pickle();
  out.pickle_integer(previous);
  if (marked) out.byte('(');
  for (uint32_t token : tokens) out.pickle_integer(token);
  out.byte(marked ? 't' : short_tuple(tokens.size()));
  out.bytes(extra == ChunkExtra::none ? "\x94N" : "\x94)");
  out.byte(short_tuple(3));
  out.end_pickle();
  return out.written();
}

std::string_view cbor_of_chunk(uint64_t previous, std::span<const uint32_t> tokens,
                               ChunkExtra extra, std::string& buffer) {
  Writer out(buffer, tokens.size());
  out.cbor_head(kCborArray, 3);
  out.cbor_head(kCborInteger, previous);
  out.cbor_head(kCborArray, tokens.size());
  for (uint32_t token : tokens) out.cbor_head(kCborInteger, token);
  out.byte(extra == ChunkExtra::none ? kCborNull : kCborArray);
  return out.written();
}

}  // namespace warmroute
