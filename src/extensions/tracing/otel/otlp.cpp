#include "extensions/tracing/otel/otlp.h"

#include <algorithm>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "lib/base/text.h"

namespace warmroute::otel {
namespace {

using protozero::pbf_writer;

// Field numbers, from opentelemetry/proto.
namespace number {
constexpr uint32_t kResourceSpans = 1;                                 // ExportTraceServiceRequest
constexpr uint32_t kResource = 1, kScopeSpans = 2;                     // ResourceSpans
constexpr uint32_t kResourceAttributes = 1;                            // Resource
constexpr uint32_t kScope = 1, kSpans = 2;                             // ScopeSpans
constexpr uint32_t kScopeName = 1;                                     // InstrumentationScope
constexpr uint32_t kKey = 1, kValue = 2;                               // KeyValue
constexpr uint32_t kString = 1, kBool = 2, kInteger = 3, kDouble = 4;  // AnyValue
constexpr uint32_t kStatusMessage = 2, kStatusCode = 3;                // Status
constexpr uint32_t kTraceId = 1, kSpanId = 2, kTraceState = 3, kParentSpanId = 4, kName = 5,
                   kKind = 6, kStart = 7, kEnd = 8, kAttributes = 9, kStatus = 15,
                   kFlags = 16;  // Span
}  // namespace number

constexpr int kServerKind = 2, kClientKind = 3;
constexpr int kErrorCode = 2;
constexpr uint32_t kKnowsIfParentIsRemote = 0x100, kParentIsRemote = 0x200;

// A collector refuses a whole batch for its size, or for one text that is not UTF-8.
constexpr size_t kMaxTextBytes = 512;

void add_text(pbf_writer& message, uint32_t field, std::string_view text) {
  std::string storage;
  text = utf8_prefix(text, kMaxTextBytes, storage);
  message.add_string(field, text.data(), text.size());
}

class Attributes {
 public:
  Attributes(pbf_writer& owner, uint32_t field) : owner_(owner), field_(field) {}

  // These two leave out a value that is empty.
  void text(std::string_view key, std::string_view value) {
    if (!value.empty()) add(key, [&](pbf_writer& any) { add_text(any, number::kString, value); });
  }
  void integer(std::string_view key, std::optional<int64_t> value) {
    if (value) add(key, [&](pbf_writer& any) { any.add_int64(number::kInteger, *value); });
  }
  void real(std::string_view key, double value) {
    add(key, [&](pbf_writer& any) { any.add_double(number::kDouble, value); });
  }
  void flag(std::string_view key, bool value) {
    add(key, [&](pbf_writer& any) { any.add_bool(number::kBool, value); });
  }

 private:
  void add(std::string_view key, const auto& write_value) {
    pbf_writer pair(owner_, field_);
    add_text(pair, number::kKey, key);
    pbf_writer any(pair, number::kValue);
    write_value(any);
  }

  pbf_writer& owner_;
  uint32_t field_;
};

// Dashboards that were made for the Python router know a policy by its class there.
std::string_view python_class_of(std::string_view policy) {
  constexpr std::pair<std::string_view, std::string_view> kClasses[] = {
      {"roundrobin", "RoundRobinRouter"},
      {"session", "SessionRouter"},
      {"kvaware", "KvawareRouter"},
      {"prefixaware", "PrefixAwareRouter"},
      {"loadaware", "LoadAwareRouter"},
      {"priority", "PriorityRouter"},
      {"disaggregated_prefill", "DisaggregatedPrefillRouter"},
      {"disaggregated_prefill_orchestrated", "DisaggregatedPrefillOrchestratedRouter"}};
  for (const auto& [name, python_class] : kClasses) {
    if (name == policy) return python_class;
  }
  return policy;
}

class TraceEncoder {
 public:
  TraceEncoder(const spans::Trace& trace, std::string& out)
      : trace_(trace),
        call_(trace.call),
        state_(trace.parent ? spans::trace_state_of(call_.head) : ""),
        scope_spans_(out) {}

  void add_request(bool serves_tls) {
    pbf_writer span(scope_spans_, number::kSpans);
    add_text(span, number::kName, "router " + std::string(trace_.route));
    span.add_enum(number::kKind, kServerKind);
    if (trace_.parent) add_id(span, number::kParentSpanId, trace_.parent->span_id);
    add_common(span, trace_.request, trace_.parent ? kParentIsRemote : 0);

    std::string url = serves_tls ? "https://" : "http://";
    url.append(call_.head.find("host").value_or("localhost")).append(call_.head.path);
    Attributes attributes(span, number::kAttributes);
    attributes.text("http.url", url);
    attributes.text("http.target", call_.head.path);
    attributes.text("vllm.model", call_.model);
    attributes.text("vllm.routing_logic", python_class_of(trace_.outcome.policy));
    if (!trace_.attempts.empty()) add_placement(attributes, trace_.attempts.back());
    trace_.write_record([&](std::string_view key, auto value) {
      using Value = decltype(value);
      if constexpr (std::is_same_v<Value, bool>) attributes.flag(key, value);
      if constexpr (std::is_same_v<Value, int64_t>) attributes.integer(key, value);
      if constexpr (std::is_same_v<Value, double>) attributes.real(key, value);
      if constexpr (std::is_same_v<Value, std::string_view>) attributes.text(key, value);
    });
    if (trace_.is_internal()) attributes.flag("warmroute.internal", true);
  }

  void add_attempt(const spans::AttemptSpan& attempt) {
    pbf_writer span(scope_spans_, number::kSpans);
    add_text(span, number::kName, "process_request");
    span.add_enum(number::kKind, kClientKind);
    add_id(span, number::kParentSpanId, trace_.request.id);
    add_common(span, attempt, 0);

    Attributes attributes(span, number::kAttributes);
    attributes.text("http.url", trace_.url_of(attempt));
    attributes.flag("vllm.is_streaming", call_.streaming && attempt.stage != Stage::prefill);
    attributes.text("warmroute.stage", spans::name_of(attempt.stage));
    add_placement(attributes, attempt);
  }

 private:
  static void add_id(pbf_writer& span, uint32_t field, const auto& id) {
    span.add_bytes(field, id.raw.data(), id.raw.size());
  }

  static void add_placement(Attributes& attributes, const spans::AttemptSpan& attempt) {
    attributes.text("vllm.backend_url", attempt.server_url);
    attributes.text("warmroute.placement_reason", attempt.placement_reason);
  }

  uint64_t unix_nanoseconds(TimePoint time) const {
    return std::chrono::nanoseconds(trace_.unix_time(time)).count();
  }

  void add_common(pbf_writer& span, const spans::Span& facts, uint32_t flags) {
    add_id(span, number::kTraceId, trace_.id);
    add_id(span, number::kSpanId, facts.id);
    if (!state_.empty()) add_text(span, number::kTraceState, state_);
    span.add_fixed64(number::kStart, unix_nanoseconds(facts.started_at));
    span.add_fixed64(number::kEnd, unix_nanoseconds(facts.ended_at));
    span.add_fixed32(number::kFlags, flags | kKnowsIfParentIsRemote | trace_flags(trace_, true));

    Attributes attributes(span, number::kAttributes);
    attributes.text("http.method", call_.head.method);
    attributes.text("vllm.request_id", call_.id);
    if (facts.status != 0) attributes.integer("http.status_code", facts.status);
    if (facts.was_cancelled()) attributes.flag("warmroute.cancelled", true);
    if (!facts.failed()) return;
    attributes.text("error.type", spans::name_of(*facts.fault));
    pbf_writer status(span, number::kStatus);
    add_text(status, number::kStatusMessage, spans::name_of(*facts.fault));
    status.add_enum(number::kStatusCode, kErrorCode);
  }

  const spans::Trace& trace_;
  const Call& call_;
  const std::string state_;
  pbf_writer scope_spans_;
};

// These read what a collector sent, where anything that does not fit counts as absent.
std::vector<std::string_view> members_of(std::string_view message, uint32_t field) {
  std::vector<std::string_view> members;
  try {
    protozero::pbf_reader reader(message.data(), message.size());
    while (reader.next(field, protozero::pbf_wire_type::length_delimited)) {
      const protozero::data_view view = reader.get_view();
      members.emplace_back(view.data(), view.size());
    }
  } catch (const protozero::exception&) {
    members.clear();
  }
  return members;
}

std::string_view member_of(std::string_view message, uint32_t field) {
  const std::vector<std::string_view> members = members_of(message, field);
  return members.empty() ? std::string_view() : members.back();
}

int64_t count_in(std::string_view message, uint32_t field) {
  try {
    protozero::pbf_reader reader(message.data(), message.size());
    if (!reader.next(field, protozero::pbf_wire_type::varint)) return 0;
    return std::max<int64_t>(reader.get_int64(), 0);
  } catch (const protozero::exception&) {
    return 0;
  }
}

}  // namespace

uint8_t trace_flags(const spans::Trace& trace, bool sampled) {
  const uint8_t kept = trace.parent ? trace.parent->flags & spans::TraceParent::kRandomId : 0;
  return kept | (sampled ? spans::TraceParent::kSampled : 0);
}

spans::Parcel encode_spans(const spans::Trace& trace, bool serves_tls) {
  constexpr size_t kUsualSpanBytes = 500;
  spans::Parcel parcel{.items = 1 + trace.attempts.size()};
  parcel.bytes.reserve(parcel.items * kUsualSpanBytes);
  TraceEncoder encoder(trace, parcel.bytes);
  encoder.add_request(serves_tls);
  for (const spans::AttemptSpan& attempt : trace.attempts) encoder.add_attempt(attempt);
  return parcel;
}

std::string encode_export(const Pairs& resource, std::span<const spans::Parcel> parcels) {
  std::string scope_spans;
  {
    pbf_writer writer(scope_spans);
    pbf_writer scope(writer, number::kScope);
    add_text(scope, number::kScopeName, "vllm-router");
  }
  size_t size = scope_spans.size();
  for (const spans::Parcel& parcel : parcels) size += parcel.bytes.size();
  scope_spans.reserve(size);
  for (const spans::Parcel& parcel : parcels) scope_spans += parcel.bytes;

  std::string out;
  {
    pbf_writer request(out);
    pbf_writer resource_spans(request, number::kResourceSpans);
    {
      pbf_writer described(resource_spans, number::kResource);
      Attributes attributes(described, number::kResourceAttributes);
      for (const auto& [key, value] : resource) attributes.text(key, value);
    }
    resource_spans.add_message(number::kScopeSpans, scope_spans);
  }
  return out;
}

PartialSuccess decode_partial_success(std::string_view response) {
  constexpr uint32_t kPartialSuccess = 1, kRejectedSpans = 1, kErrorMessage = 2;
  const std::string_view partial = member_of(response, kPartialSuccess);
  return {static_cast<uint64_t>(count_in(partial, kRejectedSpans)),
          std::string(member_of(partial, kErrorMessage))};
}

std::optional<Duration> decode_retry_delay(std::string_view status) {
  constexpr uint32_t kDetails = 3, kTypeUrl = 1, kAnyValue = 2, kDelay = 1, kSeconds = 1,
                     kNanos = 2;
  constexpr int64_t kBillion = 1'000'000'000;
  for (std::string_view detail : members_of(status, kDetails)) {
    if (!member_of(detail, kTypeUrl).ends_with("/google.rpc.RetryInfo")) continue;
    const std::string_view delay = member_of(member_of(detail, kAnyValue), kDelay);
    return std::chrono::seconds(std::min(count_in(delay, kSeconds), kBillion)) +
           std::chrono::nanoseconds(std::min(count_in(delay, kNanos), kBillion));
  }
  return std::nullopt;
}

}  // namespace warmroute::otel
