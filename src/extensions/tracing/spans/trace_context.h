#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "extensions/tracing/spans/ids.h"
#include "lib/http/message.h"

// The headers of W3C Trace Context.
namespace warmroute::spans {

struct TraceParent {
  static constexpr uint8_t kSampled = 1;
  static constexpr uint8_t kRandomId = 2;

  TraceId trace_id;
  SpanId span_id;
  uint8_t flags = 0;

  static std::optional<TraceParent> parse(std::string_view text);
  // Nothing unless the head has exactly one, and that is valid.
  static std::optional<TraceParent> of(const http::Head& head);

  std::string text() const;
};

// Its tracestate headers as one. Empty if that is longer than the 512 bytes that must be kept.
std::string trace_state_of(const http::Head& head);

}  // namespace warmroute::spans
