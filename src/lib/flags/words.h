#pragma once

#include <span>
#include <string>
#include <string_view>

namespace warmroute::flags {

std::string join(std::span<const std::string> items, std::string_view separator);

// ". Did you mean 'x'?" for the known word nearest to `given`, or nothing if none is near.
std::string suggestion(std::string_view given, std::span<const std::string> known);

// Says that `given` is none of the choices, lists them and suggests the nearest.
std::string not_a_choice(std::string_view given, std::span<const std::string> choices);

}  // namespace warmroute::flags
