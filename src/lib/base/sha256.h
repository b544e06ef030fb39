#pragma once

#include <array>
#include <string_view>

namespace warmroute {

using Sha256 = std::array<unsigned char, 32>;

Sha256 sha256_of(std::string_view bytes);

}  // namespace warmroute
