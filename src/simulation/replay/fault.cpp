#include "simulation/replay/fault.h"

#include "proxy/outcome.h"

namespace warmroute::replay {

std::optional<Outcome> failure_of(Fault::Kind kind) {
  constexpr Verdict kBlamed = Verdict::engine_fault;
  switch (kind) {
    case Fault::Kind::status_500:
      return Outcome{.verdict = verdict_of_status(500), .status = 500};
    case Fault::Kind::status_503:
      return Outcome{.verdict = verdict_of_status(503), .status = 503};
    case Fault::Kind::error_event:
      return Outcome{.verdict = kBlamed, .status = 200, .symptom = Symptom::error_event};
    case Fault::Kind::abort:
      return Outcome{.verdict = kBlamed, .status = 200, .symptom = Symptom::empty_abort};
    case Fault::Kind::reset:
      return Outcome{.verdict = kBlamed, .error = http::Error{http::Fault::disconnected, "reset"}};
    case Fault::Kind::freeze:
      return Outcome{.verdict = kBlamed,
                     .error = http::Error{http::Fault::timed_out, "frozen"},
                     .symptom = Symptom::freeze};
    default:
      return std::nullopt;
  }
}

}  // namespace warmroute::replay
