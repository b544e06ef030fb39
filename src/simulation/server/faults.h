#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/async/task.h"
#include "lib/base/clock.h"
#include "lib/base/result.h"
#include "lib/json/json_view.h"

namespace warmroute::http {
class Exchange;
}

namespace warmroute::sim {

// A misbehaviour that was asked for. docs/replay.md describes each kind.
struct Fault {
  enum class Kind {
    // These strike a request.
    status,
    error_event,
    abort,
    stall,
    reset,
    garbage,
    delay,
    // These change the whole engine at once.
    freeze,
    freeze_process,
    slow,
    refuse,
    drop_events,
  };

  Kind kind = Kind::status;
  std::string path;              // a prefix; empty for the routes that use a model
  std::optional<int64_t> count;  // none: until cleared
  int status = 500;
  size_t after_tokens = 0;
  Duration duration = std::chrono::seconds(1);
  double factor = 20;

  // Whether a generating request is accepted first, so that a stream has its head.
  bool strikes_in_generation() const {
    return after_tokens > 0 || kind == Kind::error_event || kind == Kind::abort;
  }

  static Result<Fault> parse(const JsonView& body);
};

// The faults that wait for a request.
class Faults {
 public:
  // False if too many are waiting.
  bool add(Fault fault);
  void clear() { armed_.clear(); }

  // Uses the oldest fault that applies.
  std::optional<Fault> take(std::string_view path, bool uses_model);

 private:
  std::vector<Fault> armed_;
};

// Does the fault's harm. True if the request can go on afterwards.
Task<bool> strike(const Fault& fault, http::Exchange& exchange, bool reply_started);

}  // namespace warmroute::sim
