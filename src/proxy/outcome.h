#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "fleet/engine.h"
#include "fleet/verdict.h"
#include "lib/net/error.h"
#include "protocol/reply_fields.h"

namespace warmroute {

// A failure that neither the status nor the connection shows.
enum class Symptom : uint8_t {
  none,
  error_event,  // an error inside a 200
  abort,
  empty_abort,  // before any output
  freeze,
  missing_model,  // the engine no longer has the adapter
  missing_route,  // it has no such route, and the pool has engines of another kind
};

struct RouteTarget;

// Whose fault it was that a request got no whole answer.
enum class Culprit : uint8_t { nobody, client, engine, router };

constexpr std::string_view name_of(Culprit culprit) {
  constexpr std::string_view kNames[] = {"none", "client", "engine", "router"};
  return kNames[static_cast<size_t>(culprit)];
}

// How an attempt ended, and in the end how a call did. Nothing works out success for itself.
struct Outcome {
  Verdict verdict = Verdict::inconclusive;
  int status = 0;  // of an attempt, the server's; of a call, the client's. 0 if there was no reply
  std::optional<http::Error> error;  // set if the connection failed or the reply broke off
  Symptom symptom = Symptom::none;
  Duration retry_after{};  // as the reply asked

  TimePoint started_at;
  bool has_output = false;
  std::shared_ptr<Engine> engine;  // of the last attempt; null for a provider
  bool relayed = false;            // the client has a server's reply, or the start of it
  bool model_is_known = false;
  const RouteTarget* target = nullptr;  // of the call's route: the one that it ended at
  std::optional<Culprit> culprit;       // if the verdict would suggest another
  std::string_view policy;              // the name of the one that placed it

  Usage usage;
  uint32_t events = 0;                 // of a stream
  uint32_t guessed_output_tokens = 0;  // from the size of the output

  bool succeeded() const { return verdict == Verdict::success; }
  // Whether a server gave the whole answer, rather than a cache or a callback.
  bool was_served() const { return succeeded() && relayed; }
  // The engine is well, but only another can serve this request.
  bool is_misplaced() const {
    return symptom == Symptom::missing_model || symptom == Symptom::missing_route;
  }
  bool has_fault(http::Fault fault) const { return error && error->fault == fault; }
};

// In the router's own words, since an engine's may quote the prompt.
std::string describe_failure(const Outcome& outcome);

// The status to report for a client that has left. The router's error for it reaches nobody, and
// so is reported as nginx does.
constexpr int status_after_leaving(int status) {
  return status == 0 || status >= 500 ? 499 : status;
}

}  // namespace warmroute
