#pragma once

#include <string_view>

#include "extensions/batches/records.h"
#include "lib/base/result.h"
#include "protocol/api_error.h"

// What clients ask for, and the refusals of what they cannot.
namespace warmroute::batches {

ApiError bad_request(std::string_view message);
ApiError missing_parameter(std::string_view name);

// The seconds of an expiry policy, or 0 if both of its members are empty.
Result<int64_t, ApiError> read_lifetime(std::string_view name, std::string_view anchor,
                                        std::string_view seconds);

struct Listing {
  std::string_view id_prefix;
  int64_t usual_limit;
  int64_t max_limit;
};
Result<PageQuery, ApiError> read_page_query(std::string_view query, const Listing& listing);

inline constexpr size_t kMaxBatchRequestBytes = 64 << 10;

struct BatchRequest {
  Batch batch;
  int64_t window_s = 0;
};
Result<BatchRequest, ApiError> read_batch_request(std::string_view body);

}  // namespace warmroute::batches
