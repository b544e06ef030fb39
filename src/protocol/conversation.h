#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace warmroute {

class Request;

// The same on every replica and in every release.
uint64_t stable_hash(std::string_view text, uint64_t seed = 0);

// A hash of how the request's conversation began, which all of its turns share. Nothing if the
// request is no turn of a conversation.
//
// The beginning is what the user said before the first answer. The system prompt is left out,
// because clients put the time and the like into it.
std::optional<uint64_t> opening_of_conversation(const Request& request);

}  // namespace warmroute
