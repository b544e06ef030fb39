#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace warmroute {

// Not secret: they come from a fast generator. Any thread.
uint64_t random_bits();

// Version 4, from those bits.
std::string random_uuid();

// Version 5 in the DNS namespace: the same name always gives the same id.
std::string uuid_of_name(std::string_view name);

}  // namespace warmroute
