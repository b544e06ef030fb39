#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "extensions/tracing/otel/setup.h"
#include "extensions/tracing/spans/outbox.h"
#include "extensions/tracing/spans/trace.h"

// OTLP's messages in the protobuf format.
namespace warmroute::otel {

// The flags that a trace has from the router on.
uint8_t trace_flags(const spans::Trace& trace, bool sampled);

// Members of a ScopeSpans: the request's span, and one for each attempt.
spans::Parcel encode_spans(const spans::Trace& trace, bool serves_tls);

// An ExportTraceServiceRequest.
std::string encode_export(const Pairs& resource, std::span<const spans::Parcel> parcels);

struct PartialSuccess {
  uint64_t rejected_spans = 0;
  std::string message;
};

// From an ExportTraceServiceResponse. Bytes that are not one reject nothing.
PartialSuccess decode_partial_success(std::string_view response);

// The RetryInfo among the details of a google.rpc.Status.
std::optional<Duration> decode_retry_delay(std::string_view status);

}  // namespace warmroute::otel
