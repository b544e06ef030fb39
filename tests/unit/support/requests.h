#pragma once

#include <string>
#include <string_view>

#include "protocol/request.h"

namespace warmroute {

inline constexpr std::string_view kChatPath = "/v1/chat/completions";

inline Result<Request, ApiError> try_read(std::string_view body, std::string_view path = kChatPath,
                                          std::string_view content_type = "application/json",
                                          std::string_view query = "") {
  return Request::read(*find_route(path), std::make_shared<const Bytes>(body), content_type, query);
}

// A request for the model "m" that also has `members`.
inline Request request_with(std::string_view members, std::string_view path = kChatPath) {
  return try_read(R"({"model":"m",)" + std::string(members) + "}", path).value();
}

}  // namespace warmroute
