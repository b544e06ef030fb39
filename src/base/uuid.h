#pragma once

#include <array>
#include <string>
#include <string_view>

namespace warmroute {

using UuidText = std::array<char, 36>;

// Version 4. Unique but not secret: it comes from a fast generator.
UuidText random_uuid_text();
std::string random_uuid();

// Version 5 in the DNS namespace: the same name always gives the same id.
std::string uuid_of_name(std::string_view name);

}  // namespace warmroute
