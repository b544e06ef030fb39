#include "extensions/tracing/sentry/envelopes.h"

#include <fmt/core.h>

#include "lib/base/text.h"
#include "lib/base/version.h"
#include "lib/json/json_builder.h"

namespace warmroute::sentry {
namespace {

using Object = JsonObjectBuilder;

// Empty, which an object leaves out, for empty text.
std::string literal(std::string_view text) {
  constexpr size_t kLongestTag = 200;
  std::string storage;
  return text.empty() ? "" : json_string(utf8_prefix(text, kLongestTag, storage));
}

std::string status_code_of(const spans::Span& span) {
  return span.status == 0 ? "" : std::to_string(span.status);
}

JsonDecimal timestamp(Duration unix_time) { return {to_seconds(unix_time), 6}; }

std::string_view outcome_of(const spans::Span& span) {
  if (span.was_cancelled()) return "cancelled";
  if (span.fault == http::Fault::timed_out || span.status == 504) return "deadline_exceeded";
  if (span.fault == http::Fault::unreachable || span.status == 503) return "unavailable";
  if (span.fault || span.status >= 500) return "internal_error";
  switch (span.status) {
    case 401:
      return "unauthenticated";
    case 403:
      return "permission_denied";
    case 404:
      return "not_found";
    case 429:
      return "resource_exhausted";
    default:
      return span.status < 400 ? "ok" : "invalid_argument";
  }
}

Object attempt_data(const spans::AttemptSpan& attempt) {
  return Object()
      .add("http.response.status_code", status_code_of(attempt))
      .add("error.type", literal(attempt.fault ? spans::name_of(*attempt.fault) : ""))
      .add("backend_url", literal(attempt.server_url))
      .add("placement_reason", literal(attempt.placement_reason))
      .add("stage", literal(spans::name_of(attempt.stage)));
}

Object tags_of(const spans::Trace& trace) {
  const Call& call = trace.call;
  Object tags;
  tags.add("request_id", literal(call.id))
      .add("http.status_code", literal(status_code_of(trace.request)))
      .add("routing_logic", literal(trace.outcome.policy));
  // A name that nothing serves is whatever the client wrote.
  if (trace.outcome.model_is_known) tags.add("model", literal(call.model));
  if (!trace.attempts.empty()) {
    tags.add("backend_url", literal(trace.attempts.back().server_url))
        .add("placement_reason", literal(trace.attempts.back().placement_reason));
  }
  if (trace.is_internal()) tags.set("internal", "true");
  return tags;
}

// As with the tags, a name that nothing serves is left out.
Object record_data(const spans::Trace& trace) {
  Object data;
  trace.write_record([&](std::string_view key, auto value) {
    const bool is_name =
        key == "warmroute.route" || key == "warmroute.model" || key == "warmroute.target";
    if (!is_name || trace.record->route_is_known) data.set(key, value);
  });
  return data;
}

Object request_event(const spans::Trace& trace, const Lineage& lineage) {
  Object context;
  context.set("trace_id", lineage.trace_id.hex())
      .set("span_id", trace.request.id.hex())
      .add("parent_span_id", literal(lineage.parent_span_id ? lineage.parent_span_id->hex() : ""))
      .set("op", "http.server")
      .set("status", outcome_of(trace.request))
      .set("data", record_data(trace));
  Object event;
  event.set("timestamp", timestamp(trace.unix_time(trace.request.ended_at)))
      .set("transaction", trace.route)
      .set("transaction_info", Object().set("source", "route"))
      .set("request", Object().add("method", literal(trace.call.head.method)))
      .set("tags", tags_of(trace))
      .set("contexts", Object().set("trace", context));
  return event;
}

Object attempt_span(const spans::Trace& trace, const Lineage& lineage,
                    const spans::AttemptSpan& attempt) {
  return Object()
      .set("trace_id", lineage.trace_id.hex())
      .set("span_id", attempt.id.hex())
      .set("parent_span_id", trace.request.id.hex())
      .set("op", "http.client")
      .add("description",
           literal(fmt::format("{} {}{}", trace.call.head.method, attempt.server_url, trace.route)))
      .set("start_timestamp", timestamp(trace.unix_time(attempt.started_at)))
      .set("timestamp", timestamp(trace.unix_time(attempt.ended_at)))
      .set("status", outcome_of(attempt))
      .set("data", attempt_data(attempt));
}

// Tells Sentry how many requests a sample stands for. Only a trace's root span sends it.
std::string sampling_context(const Reporter& reporter, const spans::Trace& trace,
                             const Lineage& lineage) {
  if (lineage.parent_span_id) return {};
  return Object()
      .set("trace_id", lineage.trace_id.hex())
      .add("public_key", literal(reporter.public_key))
      .add("release", literal(reporter.release))
      .add("environment", literal(reporter.environment))
      .set("transaction", trace.route)
      .add("sample_rate", literal(fmt::format("{}", reporter.sample_rate)))
      .set("sampled", lineage.sampled ? "true" : "false")
      .take();
}

std::string seal(const Reporter& reporter, std::string_view type, Object event,
                 std::string_view sampling) {
  const std::string id = literal(spans::random_trace_id().hex());
  const std::string payload =
      event.add("event_id", id)
          .set("platform", "other")
          .add("release", literal(reporter.release))
          .add("environment", literal(reporter.environment))
          .add("server_name", literal(reporter.server_name))
          .set("sdk", Object().set("name", "warmroute").set("version", version()))
          .take();
  return fmt::format("{}\n{}\n{}\n", Object().add("event_id", id).add("trace", sampling).take(),
                     Object().set("type", type).set("length", payload.size()).take(), payload);
}

Object& add_error(Object& event, std::string_view logger, std::string_view message) {
  return event.set("level", "error")
      .add("logger", literal(logger))
      .set("logentry", Object().add("formatted", literal(message)));
}

}  // namespace

std::string failure_of(const spans::Trace& trace) {
  const spans::Span& request = trace.request;
  if (request.was_cancelled() || (!request.failed() && request.status < 500)) return {};
  const std::string what = fmt::format("{} {}", trace.call.head.method, trace.route);
  if (request.failed()) {
    const std::string_view fault = spans::name_of(*request.fault);
    if (request.status < 500) return fmt::format("The reply to {} broke off: {}", what, fault);
    return fmt::format("{} failed with status {}: {}", what, request.status, fault);
  }
  const bool is_relayed = !trace.attempts.empty() && trace.attempts.back().status == request.status;
  return fmt::format("{} failed with status {} from the {}", what, request.status,
                     is_relayed ? "engine" : "router");
}

std::string transaction_envelope(const Reporter& reporter, const spans::Trace& trace,
                                 const Lineage& lineage) {
  JsonArrayBuilder children;
  for (const auto& attempt : trace.attempts) children.push(attempt_span(trace, lineage, attempt));
  Object event = request_event(trace, lineage);
  event.set("type", "transaction")
      .set("start_timestamp", timestamp(trace.unix_time(trace.request.started_at)))
      .set("spans", children);
  return seal(reporter, "transaction", std::move(event),
              sampling_context(reporter, trace, lineage));
}

std::string failure_envelope(const Reporter& reporter, const spans::Trace& trace,
                             const Lineage& lineage) {
  JsonArrayBuilder attempts;
  for (const auto& attempt : trace.attempts) attempts.push(attempt_data(attempt));
  const std::string failure = failure_of(trace);
  Object event = request_event(trace, lineage);
  // Left to itself Sentry would group messages that differ only in their numbers.
  add_error(event, "warmroute.proxy", failure)
      .add("fingerprint", json_array(std::vector{literal(failure)}))
      .set("extra", attempts.empty() ? Object() : Object().set("attempts", attempts));
  return seal(reporter, "event", std::move(event), sampling_context(reporter, trace, lineage));
}

std::string logged_error_envelope(const Reporter& reporter, std::string_view pattern,
                                  const std::source_location& where) {
  std::string_view file = where.file_name();
  file.remove_prefix(file.rfind('/') + 1);
  Object event;
  add_error(event, "warmroute", fmt::format("{} ({}:{})", pattern, file, where.line()))
      .set("timestamp", JsonDecimal{unix_seconds(), 6})
      .add("fingerprint", json_array(std::vector{literal(file), literal(pattern)}));
  return seal(reporter, "event", std::move(event), {});
}

}  // namespace warmroute::sentry
