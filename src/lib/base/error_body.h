#pragma once

#include <string>
#include <string_view>

#include "lib/base/text.h"

namespace warmroute {

// An error in the shape that OpenAI's clients read. As with vLLM, `code` is the HTTP status.
inline std::string error_body(int status, std::string_view type, std::string_view message) {
  return R"({"error":{"message":)" + json_string(message) + R"(,"type":)" + json_string(type) +
         R"(,"param":null,"code":)" + std::to_string(status) + "}}";
}

}  // namespace warmroute
