#pragma once

#include <string>
#include <string_view>

namespace warmroute::otel {

// At the fastest level. Empty if zlib has no memory.
std::string gzip(std::string_view bytes);

}  // namespace warmroute::otel
