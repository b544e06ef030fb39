#pragma once

#include <fmt/core.h>

#include <cmath>
#include <optional>
#include <string>
#include <string_view>

#include "lib/base/text.h"
#include "lib/http/message.h"
#include "lib/json/json_builder.h"

// The pieces of the console's replies. What is not known is null.
namespace warmroute::console {

inline std::string text_or_null(std::string_view text) {
  return text.empty() ? "null" : json_string(text);
}

inline std::string number_or_null(std::optional<double> value) {
  return value && std::isfinite(*value) ? fmt::format("{:.10g}", *value) : "null";
}

inline http::Response data_reply(int status, std::string json) {
  http::Response response{status, std::move(json)};
  response.headers.add("Cache-Control", "no-store").add("X-Content-Type-Options", "nosniff");
  return response;
}

}  // namespace warmroute::console
