#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace warmroute {

using UuidText = std::array<char, 36>;

// Not secret: they come from a fast generator. Any thread.
uint64_t random_bits();

// Version 4, from those bits.
UuidText random_uuid_text();
std::string random_uuid();

// Version 5 in the DNS namespace: the same name always gives the same id.
std::string uuid_of_name(std::string_view name);

}  // namespace warmroute
