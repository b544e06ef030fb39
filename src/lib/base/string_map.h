#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

namespace warmroute {

struct StringHash {
  using is_transparent = void;
  size_t operator()(std::string_view text) const { return std::hash<std::string_view>{}(text); }
};

// Searchable by string_view without a copy.
template <class T>
using StringMap = std::unordered_map<std::string, T, StringHash, std::equal_to<>>;

}  // namespace warmroute
