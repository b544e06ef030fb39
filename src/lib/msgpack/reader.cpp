#include "lib/msgpack/reader.h"

#include <endian.h>

#include <cstring>

#include "lib/base/big_endian.h"

namespace warmroute::msgpack {
namespace {

constexpr uint8_t kNil = 0xC0;
constexpr uint8_t kUint8 = 0xCC;
constexpr uint8_t kUint32 = 0xCE;
constexpr uint8_t kUint64 = 0xCF;

uint64_t load_big_endian(const uint8_t* bytes) {
  uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return be64toh(word);
}

}  // namespace

void Reader::fail() {
  ok_ = false;
  next_ = end_;
}

uint64_t Reader::big_endian(size_t width) { return from_big_endian(bytes(width)); }

std::string_view Reader::bytes(uint64_t count) {
  if (count > left()) {
    fail();
    return {};
  }
  next_ += count;
  return {reinterpret_cast<const char*>(next_ - count), count};
}

// Within a family of tags, each doubles the width of the one before.
Reader::Head Reader::head() {
  if (at_end()) {
    fail();
    return {};
  }
  uint8_t tag = *next_++;
  auto width = [tag](uint8_t first_tag) { return size_t{1} << (tag - first_tag); };
  if (tag < 0x80 || tag >= 0xE0) return {Kind::integer, static_cast<uint64_t>(int8_t(tag))};
  if (tag < 0x90) return {Kind::map, tag & 0x0FU};
  if (tag < 0xA0) return {Kind::array, tag & 0x0FU};
  if (tag < 0xC0) return {Kind::text, tag & 0x1FU};
  if (tag == kNil) return {Kind::nil};
  if (tag == 0xC1) fail();
  if (tag <= 0xC3) return {Kind::boolean};
  if (tag <= 0xC6) return {Kind::binary, big_endian(width(0xC4))};
  if (tag <= 0xC9) return {Kind::other, big_endian(width(0xC7)) + 1};
  if (tag <= 0xCB) return {Kind::real, 4 * width(0xCA)};
  if (tag <= kUint64) return {Kind::integer, big_endian(width(kUint8))};
  if (tag <= 0xD3) {
    uint64_t sign = uint64_t{1} << (width(0xD0) * 8 - 1);
    return {Kind::integer, (big_endian(width(0xD0)) ^ sign) - sign};
  }
  if (tag <= 0xD8) return {Kind::other, width(0xD4) + 1};
  if (tag <= 0xDB) return {Kind::text, big_endian(width(0xD9))};
  if (tag <= 0xDD) return {Kind::array, big_endian(2 * width(0xDC))};
  return {Kind::map, big_endian(2 * width(0xDE))};
}

Kind Reader::peek() const { return Reader(*this).head().kind; }

uint64_t Reader::expect(Kind kind) {
  Head found = head();
  if (found.kind != kind || (kind != Kind::integer && found.value > left())) fail();
  return ok_ ? found.value : 0;
}

bool Reader::take_nil() {
  if (at_end() || *next_ != kNil) return false;
  ++next_;
  return true;
}

uint64_t Reader::integer() {
  // Nearly every hash takes this form.
  if (left() > 8 && *next_ == kUint64) {
    next_ += 9;
    return load_big_endian(next_ - 8);
  }
  return expect(Kind::integer);
}

std::string_view Reader::text() {
  // Every key takes this form.
  if (!at_end() && (*next_ & 0xE0) == 0xA0) return bytes(*next_++ & 0x1F);
  return bytes(expect(Kind::text));
}

std::string_view Reader::binary() { return bytes(expect(Kind::binary)); }
size_t Reader::array() { return expect(Kind::array); }
size_t Reader::map() { return expect(Kind::map); }

void Reader::small_integers(std::vector<uint32_t>& out) {
  out.resize(array());
  const uint8_t* next = next_;
  for (uint32_t& number : out) {
    // The widths of token ids are unpredictable, so the usual four are read without a branch.
    if (end_ - next >= 8) {
      uint32_t tag = *next;
      uint32_t is_tagged = tag >> 7;
      if (((tag - kUint8) & -is_tagged) <= kUint32 - kUint8) {
        uint32_t width = is_tagged << (tag & 3);
        uint64_t tag_and_value = load_big_endian(next) >> (56 - width * 8);
        number = tag_and_value & ((uint64_t{1} << (width * 8 + (1 - is_tagged) * 8)) - 1);
        next += 1 + width;
        continue;
      }
    }
    next_ = next;
    uint64_t value = integer();
    if (value > UINT32_MAX) fail();
    number = static_cast<uint32_t>(value);
    next = next_;
  }
  next_ = next;
}

std::string_view Reader::skip() {
  const uint8_t* start = next_;
  for (uint64_t values = 1; values > 0 && ok_; --values) {
    if (take_nil()) continue;
    Head found = head();
    if (found.kind == Kind::array) {
      values += found.value;
    } else if (found.kind == Kind::map) {
      values += 2 * found.value;
    } else if (found.kind != Kind::integer) {
      bytes(found.value);
    }
  }
  return {reinterpret_cast<const char*>(start), static_cast<size_t>(next_ - start)};
}

}  // namespace warmroute::msgpack
