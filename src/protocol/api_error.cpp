#include "protocol/api_error.h"

#include "lib/base/error_body.h"
#include "lib/base/text.h"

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
