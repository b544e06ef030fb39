#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace warmroute::msgpack {

// Writes values in their shortest form, as Python's encoders do. The items of an array, and the
// keys and values of a map, follow its head:  Writer().map(1).text("type").text("Ping").take()
class Writer {
 public:
  Writer& nil();
  Writer& boolean(bool value);
  Writer& integer(int64_t value);
  Writer& unsigned_integer(uint64_t value);
  Writer& real(double value);
  Writer& text(std::string_view value);
  Writer& binary(std::string_view value);
  Writer& array(size_t items);
  Writer& map(size_t pairs);

  std::string take() { return std::move(bytes_); }

 private:
  Writer& put(uint8_t tag, uint64_t value = 0, int width = 0);

  std::string bytes_;
};

}  // namespace warmroute::msgpack
