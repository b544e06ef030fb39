#pragma once

#include <array>
#include <string_view>

namespace warmroute::demo {

// What a visitor can do to an engine, short of killing it. Its /health stays 200.
enum class Sickness { none, errors, slow };

inline constexpr std::array<std::string_view, 3> kSicknessNames = {"none", "errors", "slow"};

}  // namespace warmroute::demo
