#include "protocol/api_error.h"

#include "lib/json/error_body.h"

namespace warmroute {

ApiError plain_error(int status, std::string_view text) {
  return {status, JsonObjectBuilder().set("error", text).take()};
}

ApiError openai_error(int status, std::string_view type, std::string_view message) {
  return {status, error_body(status, type, message)};
}

ApiError detail_error(int status, std::string_view text) {
  return {status, JsonObjectBuilder().set("detail", text).take()};
}

}  // namespace warmroute
