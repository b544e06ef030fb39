#pragma once

#include <optional>

#include "extensions/tracing/spans/trace_context.h"

namespace warmroute::otel {

// Every standard sampler is a ratio, with or without regard for the caller's decision.
struct Sampler {
  double ratio = 1;
  bool follows_parent = true;

  bool samples(const std::optional<spans::TraceParent>& parent, const spans::TraceId& id) const {
    if (parent && follows_parent) return (parent->flags & spans::TraceParent::kSampled) != 0;
    // Keeps the highest ids, as OpenTelemetry's consistent sampling does.
    return id.fraction() >= 1 - ratio;
  }
};

}  // namespace warmroute::otel
