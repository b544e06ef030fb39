#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "extensions/tracing/spans/trace_context.h"
#include "proxy/call.h"

namespace warmroute::spans {

// What a request and each of its attempts have in common.
struct Span {
  SpanId id;
  TimePoint started_at;
  TimePoint ended_at;
  int status = 0;  // 0 if no reply came
  std::optional<http::Fault> fault;

  bool was_cancelled() const { return fault == http::Fault::cancelled; }
  bool failed() const { return fault && !was_cancelled(); }
};

struct AttemptSpan : Span {
  std::string server_url;
  std::string_view placement_reason;
  Stage stage = Stage::whole;
};

// The spans of one call. It holds no body or query, and only the kind of a failure, because an
// engine's error text may quote the prompt.
struct Trace {
  const Call& call;
  std::string_view route;  // the path, with a name in place of any id
  std::optional<TraceParent> parent;
  TraceId id;
  Outcome outcome;  // never report its error's cause
  Span request;
  std::vector<AttemptSpan> attempts;
  Duration unix_offset{};  // added to a TimePoint, gives the time since 1970

  Duration unix_time(TimePoint time) const { return time.time_since_epoch() + unix_offset; }
  bool is_internal() const { return call.is_internal || call.background; }
  std::string url_of(const AttemptSpan& attempt) const {
    return attempt.server_url + std::string(call.head.path);
  }
};

std::string_view name_of(http::Fault fault);
// Empty for a request that is not split.
std::string_view name_of(Stage stage);

// The start of a text that may be a client's, as valid UTF-8. It may point into `storage`.
std::string_view reportable(std::string_view text, size_t max_bytes, std::string& storage);

}  // namespace warmroute::spans
