#pragma once

#include <optional>
#include <source_location>
#include <string>
#include <string_view>

#include "extensions/tracing/spans/trace.h"

namespace warmroute::sentry {

// Where a request lies in Sentry's traces.
struct Lineage {
  spans::TraceId trace_id;
  std::optional<spans::SpanId> parent_span_id;
  bool sampled = false;
};

// What every event says of the router.
struct Reporter {
  std::string public_key;
  std::string release;
  std::string environment;
  std::string server_name;
  double sample_rate = 0;
};

// A sentence for a request that failed, the same for all that failed alike. Empty for any other.
std::string failure_of(const spans::Trace& trace);

// Each of these makes an envelope with one item.
std::string transaction_envelope(const Reporter& reporter, const spans::Trace& trace,
                                 const Lineage& lineage);
std::string failure_envelope(const Reporter& reporter, const spans::Trace& trace,
                             const Lineage& lineage);
std::string logged_error_envelope(const Reporter& reporter, std::string_view pattern,
                                  const std::source_location& where);

}  // namespace warmroute::sentry
