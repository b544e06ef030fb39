#pragma once

#include "lib/http/message.h"
#include "lib/json/json_builder.h"

// The pieces of the console's replies. What is not known is null.
namespace warmroute::console {

// A measured number, to ten digits.
struct Figure {
  void append_to(std::string& out) const {
    out += value && std::isfinite(*value) ? fmt::format("{:.10g}", *value) : "null";
  }

  std::optional<double> value;
};

inline http::Response data_reply(int status, std::string json) {
  http::Response response{status, std::move(json)};
  response.headers.add("Cache-Control", "no-store").add("X-Content-Type-Options", "nosniff");
  return response;
}

}  // namespace warmroute::console
