#include "lib/msgpack/writer.h"

#include <bit>

namespace warmroute::msgpack {

Writer& Writer::put(uint8_t tag, uint64_t value, int width) {
  bytes_ += static_cast<char>(tag);
  while (width-- > 0) bytes_ += static_cast<char>(value >> (width * 8));
  return *this;
}

Writer& Writer::nil() { return put(0xC0); }
Writer& Writer::boolean(bool value) { return put(value ? 0xC3 : 0xC2); }
Writer& Writer::real(double value) { return put(0xCB, std::bit_cast<uint64_t>(value), 8); }

Writer& Writer::unsigned_integer(uint64_t value) {
  if (value <= 0x7F) return put(value);
  if (value <= UINT8_MAX) return put(0xCC, value, 1);
  if (value <= UINT16_MAX) return put(0xCD, value, 2);
  return value <= UINT32_MAX ? put(0xCE, value, 4) : put(0xCF, value, 8);
}

Writer& Writer::integer(int64_t value) {
  if (value >= 0) return unsigned_integer(value);
  if (value >= -32) return put(static_cast<uint8_t>(value));
  if (value >= INT8_MIN) return put(0xD0, value, 1);
  if (value >= INT16_MIN) return put(0xD1, value, 2);
  return value >= INT32_MIN ? put(0xD2, value, 4) : put(0xD3, value, 8);
}

Writer& Writer::text(std::string_view value) {
  size_t size = value.size();
  if (size < 32) {
    put(0xA0 | size);
  } else if (size <= UINT8_MAX) {
    put(0xD9, size, 1);
  } else {
    size <= UINT16_MAX ? put(0xDA, size, 2) : put(0xDB, size, 4);
  }
  bytes_ += value;
  return *this;
}

Writer& Writer::binary(std::string_view value) {
  size_t size = value.size();
  if (size <= UINT8_MAX) {
    put(0xC4, size, 1);
  } else {
    size <= UINT16_MAX ? put(0xC5, size, 2) : put(0xC6, size, 4);
  }
  bytes_ += value;
  return *this;
}

Writer& Writer::array(size_t items) {
  if (items < 16) return put(0x90 | items);
  return items <= UINT16_MAX ? put(0xDC, items, 2) : put(0xDD, items, 4);
}

Writer& Writer::map(size_t pairs) {
  if (pairs < 16) return put(0x80 | pairs);
  return pairs <= UINT16_MAX ? put(0xDE, pairs, 2) : put(0xDF, pairs, 4);
}

}  // namespace warmroute::msgpack
