#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "extensions/tracing/spans/ids.h"

namespace warmroute::sentry {

// The value of a sentry-trace field: TRACE-SPAN, then -0 or -1 if the sender has decided.
struct TraceHeader {
  spans::TraceId trace_id;
  spans::SpanId span_id;
  std::optional<bool> sampled;

  static std::optional<TraceHeader> parse(std::string_view text) {
    constexpr size_t kIdsBytes = 49;
    if (text.size() < kIdsBytes || text[32] != '-') return std::nullopt;
    const auto trace = spans::TraceId::parse(text.substr(0, 32));
    const auto span = spans::SpanId::parse(text.substr(33, 16));
    const std::string_view decision = text.substr(kIdsBytes);
    if (!trace || !span) return std::nullopt;
    if (decision.empty()) return TraceHeader{*trace, *span};
    if (decision != "-0" && decision != "-1") return std::nullopt;
    return TraceHeader{*trace, *span, decision == "-1"};
  }

  std::string text() const {
    std::string ids = trace_id.hex() + '-' + span_id.hex();
    return sampled ? ids + (*sampled ? "-1" : "-0") : ids;
  }
};

}  // namespace warmroute::sentry
