#include "protocol/api_error.h"

#include "lib/base/text.h"
#include "lib/json/error_body.h"

namespace warmroute {

ApiError plain_error(int status, std::string_view text) {
  return {status, R"({"error":)" + json_string(text) + "}"};
}

ApiError openai_error(int status, std::string_view type, std::string_view message) {
  return {status, error_body(status, type, message)};
}

ApiError detail_error(int status, std::string_view text) {
  return {status, R"({"detail":)" + json_string(text) + "}"};
}

}  // namespace warmroute
