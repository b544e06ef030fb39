#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace warmroute {

inline std::string to_big_endian(uint64_t number, size_t width) {
  std::string bytes;
  while (width-- > 0) bytes += static_cast<char>(number >> (width * 8));
  return bytes;
}

// Of more than 8 bytes, only the last 8 count.
inline uint64_t from_big_endian(std::string_view bytes) {
  uint64_t number = 0;
  for (unsigned char byte : bytes) number = number << 8 | byte;
  return number;
}

}  // namespace warmroute
