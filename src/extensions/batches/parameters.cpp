#include "extensions/batches/parameters.h"

#include <fmt/core.h>

#include <algorithm>

#include "extensions/batches/json_check.h"
#include "lib/base/text.h"
#include "lib/base/url.h"
#include "lib/json/json_view.h"
#include "protocol/route.h"

namespace warmroute::batches {
namespace {

constexpr int64_t kDayS = 86400;
constexpr int64_t kLongestS = 30 * kDayS;
constexpr size_t kMaxMetadataBytes = 16 << 10;
constexpr size_t kMaxWindowBytes = 16;

std::optional<int64_t> seconds_in_window(std::string_view text) {
  constexpr std::string_view kUnits = "smhd";
  constexpr int64_t kUnitS[] = {1, 60, 3600, kDayS};
  if (text.empty() || text.size() > kMaxWindowBytes) return std::nullopt;
  const size_t unit = kUnits.find(text.back());
  const int64_t count = parse_integer(text.substr(0, text.size() - 1)).value_or(0);
  if (unit == kUnits.npos || count < 1 || count > kLongestS / kUnitS[unit]) return std::nullopt;
  return count * kUnitS[unit];
}

// Its request and its reply are JSON.
bool suits_batches(const ApiRoute& route) {
  return route.body == BodyKind::json && route.api != Api::speech;
}

ApiError unsuitable_endpoint() {
  std::string paths;
  for (const ApiRoute& route : proxy_routes()) {
    if (suits_batches(route)) paths.append(paths.empty() ? "" : ", ").append(route.path);
  }
  return bad_request("'endpoint' must be one of " + paths + ".");
}

}  // namespace

ApiError bad_request(std::string_view message) {
  return openai_error(400, "invalid_request_error", message);
}

ApiError missing_parameter(std::string_view name) {
  return plain_error(400, fmt::format("Missing required parameter '{}'", name));
}

Result<int64_t, ApiError> read_lifetime(std::string_view name, std::string_view anchor,
                                        std::string_view seconds) {
  if (anchor.empty() && seconds.empty()) return 0;
  const int64_t lifetime_s = parse_integer(seconds).value_or(0);
  if (anchor == "created_at" && lifetime_s >= 1 && lifetime_s <= kLongestS) return lifetime_s;
  return fail(bad_request(fmt::format(
      "'{}' must have the 'anchor' created_at, and 'seconds' from 1 to {}.", name, kLongestS)));
}

Result<PageQuery, ApiError> read_page_query(std::string_view query, const Listing& listing) {
  const auto given = [&](std::string_view name) {
    return query_parameter(query, name).value_or("");
  };
  const std::string limit = given("limit");
  const std::string order = given("order");
  PageQuery page{given("after"),
                 limit.empty() ? listing.usual_limit : parse_integer(limit).value_or(0),
                 order == "asc"};
  if (page.limit < 1) return fail(bad_request("'limit' must be a whole number above 0."));
  page.limit = std::min(page.limit, listing.max_limit);
  if (!order.empty() && order != "asc" && order != "desc") {
    return fail(bad_request("'order' must be asc or desc."));
  }
  if (!page.after.empty() && !page.after.starts_with(listing.id_prefix)) {
    return fail(bad_request("'after' must be an id from this list."));
  }
  return page;
}

Result<BatchRequest, ApiError> read_batch_request(std::string_view body) {
  const auto view = JsonView::parse(body);
  if (!view || find_json_fault(body)) return fail(bad_request("The body must be a JSON object."));
  for (const std::string_view name : {"input_file_id", "endpoint"}) {
    if (!(*view)[name].is_string()) return fail(missing_parameter(name));
  }
  Batch batch;
  batch.input_file_id = *(*view)["input_file_id"].string();
  batch.endpoint = *(*view)["endpoint"].string();
  const ApiRoute* route = find_route(batch.endpoint);
  if (route == nullptr || !suits_batches(*route)) return fail(unsuitable_endpoint());

  const JsonValue window = (*view)["completion_window"];
  batch.window = window.is_missing_or_null() ? "24h" : window.string().value_or("");
  const std::optional<int64_t> window_s = seconds_in_window(batch.window);
  if (!window_s) {
    return fail(bad_request("'completion_window' must be a time such as 24h, from 1s to 30d."));
  }

  const JsonValue metadata = (*view)["metadata"];
  batch.metadata = metadata.is_missing_or_null() ? "{}" : metadata.raw();
  if (!batch.metadata.starts_with('{') || batch.metadata.size() > kMaxMetadataBytes) {
    return fail(bad_request("'metadata' must be an object of at most 16 KiB."));
  }

  if (const JsonValue expiry = (*view)["output_expires_after"]; !expiry.is_missing_or_null()) {
    const auto lifetime_s =
        read_lifetime("output_expires_after", expiry["anchor"].string().value_or("missing"),
                      expiry["seconds"].raw());
    if (!lifetime_s) return fail(lifetime_s.error());
    batch.output_lifetime_s = *lifetime_s;
  }
  return BatchRequest{std::move(batch), *window_s};
}

}  // namespace warmroute::batches
