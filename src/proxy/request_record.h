#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "fleet/verdict.h"
#include "lib/base/clock.h"
#include "placement/facts.h"
#include "proxy/outcome.h"

namespace warmroute {

struct TokenCounts {
  uint64_t prompt = 0;
  uint64_t cached = 0;  // a part of `prompt`
  uint64_t output = 0;
  bool are_estimates = false;  // the server did not report them all
  bool knows_cached = false;

  uint64_t total() const { return prompt + output; }
};

// One try at one server. Times count from the request's arrival.
struct AttemptSummary {
  std::string server;  // the engine's URL, or the provider's name
  Stage stage = Stage::whole;
  Duration started{};
  std::optional<Duration> first_output;
  Duration ended{};
  int status = 0;  // 0 if there was no reply
  Verdict verdict = Verdict::inconclusive;
  std::string failure;  // empty unless it failed
};

// What is known of one request once it has ended. It has no text of the prompt or the answer. The
// views last only for the call that is given the record. Each is empty if it does not apply, is
// valid UTF-8, and has at most 256 bytes.
struct RequestRecord {
  std::string_view id;
  int64_t unix_us = 0;  // when it arrived
  std::string_view path;
  std::string_view route;   // the name that the client asked for
  std::string_view model;   // the name that the server was sent
  std::string_view target;  // the model, followed by @ and the label if the route selects by one
  bool route_is_known = false;  // if not, a client made up these three
  bool is_fallback = false;
  std::string_view tenant;     // the key's name, or the tenant header's value
  std::string_view engine;     // of the last attempt: its URL, or the provider's name
  std::string_view engine_id;  // as in X-Warmroute-Engine

  int status = 0;  // the client's; 499 if it left before it had one
  Culprit blame = Culprit::nobody;
  std::string_view cause;  // of a failure, in the router's own words
  std::span<const AttemptSummary> attempts;

  Duration queued{};
  std::optional<Duration> first_token;  // for a reply that is not a stream, when it was whole
  Duration total{};
  TokenCounts tokens;

  // The fields of the request log and of spans, but for the id and the time.
  void write_fields(auto& out) const {
    out.text("path", path);
    out.text("route", route);
    out.text("model", model);
    out.text("target", target);
    out.flag("fallback", is_fallback);
    out.text("key", tenant);
    out.text("engine", engine);
    out.integer("status", status);
    out.text("blame", name_of(blame));
    out.text("cause", cause);
    out.integer("attempts", std::ssize(attempts));
    out.seconds("queue_s", queued);
    out.seconds("ttft_s", first_token);
    out.seconds("total_s", total);
    out.integer("prompt_tokens", tokens.prompt);
    out.integer("cached_tokens",
                tokens.knows_cached ? std::optional<int64_t>(tokens.cached) : std::nullopt);
    out.integer("output_tokens", tokens.output);
    out.flag("estimated", tokens.are_estimates);
  }
};

// Is given the record of every request for a model, on the loop that served it.
class RecordObserver {
 public:
  virtual void on_record(const RequestRecord& record) = 0;

 protected:
  ~RecordObserver() = default;
};

}  // namespace warmroute
