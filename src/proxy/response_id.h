#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "proxy/client_key.h"

// With keys or routes, the router names a response of the Responses API itself, through vLLM's
// `request_id`. The id then says whose response it is and which conversation it belongs to, on
// every replica and after any restart.
namespace warmroute {

// `key` may be null.
std::string make_response_id(uint32_t conversation, const ClientKey* key);

// Nothing for an id that the router did not make.
std::optional<uint32_t> conversation_of_response(std::string_view id);

enum class ResponseAccess { unknown, own, foreign };

// An admin's key owns every response.
ResponseAccess access_to_response(std::string_view id, const ClientKey* key);

}  // namespace warmroute
