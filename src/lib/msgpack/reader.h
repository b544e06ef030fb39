#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace warmroute::msgpack {

enum class Kind { nil, boolean, integer, real, text, binary, array, map, other };

// Reads values in order, without building a tree. Asking for the wrong kind or reading past the
// end makes it fail: from then on every call gives nothing, so one check at the end is enough.
class Reader {
 public:
  explicit Reader(std::string_view bytes)
      : next_(reinterpret_cast<const uint8_t*>(bytes.data())), end_(next_ + bytes.size()) {}

  bool ok() const { return ok_; }
  bool at_end() const { return next_ == end_; }
  void fail();

  Kind peek() const;
  // Passes over a nil, if one is next.
  bool take_nil();
  // The 64 bits of a signed or unsigned integer.
  uint64_t integer();
  std::string_view text();
  std::string_view binary();
  // These give the count of what follows, which is never more than the bytes left.
  size_t array();
  size_t map();
  // Reads an array of integers from 0 to 2^32-1, several times faster than integer() would.
  void small_integers(std::vector<uint32_t>& out);
  // Passes over one value, however deep, and gives its bytes.
  std::string_view skip();

 private:
  struct Head {
    Kind kind = Kind::other;
    uint64_t value = 0;  // an integer, or a count of bytes, items or pairs
  };

  Head head();
  uint64_t expect(Kind kind);
  uint64_t big_endian(size_t width);
  std::string_view bytes(uint64_t count);
  size_t left() const { return end_ - next_; }

  const uint8_t* next_;
  const uint8_t* end_;
  bool ok_ = true;
};

}  // namespace warmroute::msgpack
