#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace warmroute::msgpack {

// The same value as msgpack. Nothing if the text is not JSON or is nested unreasonably deep.
std::optional<std::string> from_json(std::string_view json);

}  // namespace warmroute::msgpack
