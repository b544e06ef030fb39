#pragma once

#include <memory>
#include <optional>
#include <string>

#include "extensions/tracing/otel/setup.h"
#include "lib/http/upstream.h"

namespace warmroute::otel {

inline constexpr size_t kMaxResponseBytes = 64 << 10;
inline constexpr Duration kLongestPause = std::chrono::seconds(60);  // between tries

struct ExportFailure {
  std::string cause;
  bool may_retry = true;
  std::optional<Duration> retry_after;
};

// Carries one export at a time to the collector, on one loop.
class Transport {
 public:
  virtual ~Transport() = default;

  // Gives the ExportTraceServiceResponse. `request` is compressed already, if it is to be.
  virtual Task<Result<std::string, ExportFailure>> send(std::string_view request,
                                                        Cancellation& cancellation) = 0;
};

// The collector must outlive these. The upstream is at its origin.
std::unique_ptr<Transport> make_http_transport(const Collector& collector,
                                               std::shared_ptr<http::Upstream> upstream);
std::unique_ptr<Transport> make_grpc_transport(const Collector& collector,
                                               std::shared_ptr<http::Upstream> upstream);

// Whether an export may be tried again after this HTTP status.
constexpr bool is_passing_refusal(int status) {
  return status == 429 || (status >= 502 && status <= 504);
}

}  // namespace warmroute::otel
