#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "extensions/tracing/spans/trace_context.h"
#include "proxy/call.h"
#include "proxy/request_record.h"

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
  Outcome outcome;                        // never report its error's cause
  const RequestRecord* record = nullptr;  // once the call has ended; never report its cause
  Span request;
  std::vector<AttemptSpan> attempts;
  Duration unix_offset{};  // added to a TimePoint, gives the time since 1970

  Duration unix_time(TimePoint time) const { return time.time_since_epoch() + unix_offset; }
  // Calls `add` with "warmroute." and the name, and the value, of each field that the record has.
  template <class Add>
  void write_record(const Add& add) const {
    using Field = std::variant<bool, int64_t, double, std::string_view>;
    if (record == nullptr) return;
    struct {
      void put(std::string_view name, Field value) const {
        std::visit([&](auto held) { add_field("warmroute." + std::string(name), held); }, value);
      }
      void text(std::string_view name, std::string_view value) const {
        if (!value.empty() && name != "cause") put(name, value);
      }
      void integer(std::string_view name, std::optional<int64_t> value) const {
        if (value && (has_tokens || !name.ends_with("_tokens"))) put(name, *value);
      }
      void seconds(std::string_view name, std::optional<Duration> value) const {
        if (value) put(name, to_seconds(*value));
      }
      void flag(std::string_view name, bool value) const { put(name, value); }

      const Add& add_field;
      bool has_tokens;
    } writer{add, record->tokens.total() > 0};
    record->write_fields(writer);
  }
  bool is_internal() const { return call.is_internal || call.background; }
  std::string url_of(const AttemptSpan& attempt) const {
    return attempt.server_url + std::string(call.head.path);
  }
};

std::string_view name_of(http::Fault fault);
// Empty for a request that is not split.
std::string_view name_of(Stage stage);

}  // namespace warmroute::spans
