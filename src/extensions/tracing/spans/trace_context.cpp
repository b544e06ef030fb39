#include "extensions/tracing/spans/trace_context.h"

namespace warmroute::spans {
namespace {

constexpr size_t kTraceParentBytes = 55;

std::optional<uint8_t> parse_hex_byte(std::string_view text) {
  if (text == "00") return 0;
  auto byte = Id<1>::parse(text);
  return byte ? std::optional<uint8_t>(byte->raw[0]) : std::nullopt;
}

}  // namespace

std::optional<TraceParent> TraceParent::parse(std::string_view text) {
  if (text.size() < kTraceParentBytes || text[2] != '-' || text[35] != '-' || text[52] != '-') {
    return std::nullopt;
  }
  const auto version = parse_hex_byte(text.substr(0, 2));
  const auto trace = TraceId::parse(text.substr(3, 32));
  const auto span = SpanId::parse(text.substr(36, 16));
  const auto bits = parse_hex_byte(text.substr(53, 2));
  if (!version || *version == 0xff || !trace || !span || !bits) return std::nullopt;
  // A later version may add parts.
  if (text.size() > kTraceParentBytes && (*version == 0 || text[kTraceParentBytes] != '-')) {
    return std::nullopt;
  }
  return TraceParent{*trace, *span, static_cast<uint8_t>(*bits & (kSampled | kRandomId))};
}

std::optional<TraceParent> TraceParent::of(const http::Head& head) {
  std::optional<std::string_view> found;
  for (const http::Header& header : head.headers) {
    if (!equals_ignoring_case(header.name, "traceparent")) continue;
    if (found) return std::nullopt;
    found = header.value;
  }
  return found ? parse(*found) : std::nullopt;
}

std::string TraceParent::text() const {
  std::string out;
  out.reserve(kTraceParentBytes);
  trace_id.append_hex(out += "00-");
  span_id.append_hex(out += '-');
  Id<1>{{static_cast<char>(flags)}}.append_hex(out += '-');
  return out;
}

std::string trace_state_of(const http::Head& head) {
  constexpr size_t kMaxBytes = 512;
  std::string state;
  for (const http::Header& header : head.headers) {
    if (!equals_ignoring_case(header.name, "tracestate") || header.value.empty()) continue;
    state.append(state.empty() ? "" : ",").append(header.value);
    if (state.size() > kMaxBytes) return {};
  }
  return state;
}

}  // namespace warmroute::spans
