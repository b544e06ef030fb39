#pragma once

#include <string>
#include <string_view>

#include "lib/json/json_builder.h"

namespace warmroute {

// An error in the shape that OpenAI's clients read. As with vLLM, `code` is the HTTP status.
inline std::string error_body(int status, std::string_view type, std::string_view message) {
  JsonObjectBuilder error;
  error.set("message", message).set("type", type).set("param", nullptr).set("code", status);
  return JsonObjectBuilder().set("error", error).take();
}

}  // namespace warmroute
