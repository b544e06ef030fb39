#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace warmroute {

// A reply that the router makes itself. The body is JSON.
struct ApiError {
  int status = 500;
  std::string body;
  int64_t retry_after_s = 0;                                      // if above 0, sent as Retry-After
  std::vector<std::pair<std::string_view, std::string>> headers;  // the names are literals
};

// {"error":"text"}, for the errors that the Python router also gives.
ApiError plain_error(int status, std::string_view text);

// {"error":{"message":"...","type":"...","param":null,"code":status}}, for all others.
ApiError openai_error(int status, std::string_view type, std::string_view message);

// {"detail":"text"}, as FastAPI writes it.
ApiError detail_error(int status, std::string_view text);

}  // namespace warmroute
