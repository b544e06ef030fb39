#include "proxy/outcome.h"

namespace warmroute {

std::string describe_failure(const Outcome& outcome) {
  if (outcome.error) return outcome.error->cause;
  if (outcome.symptom == Symptom::error_event) return "an error inside a reply with status 200";
  if (outcome.symptom == Symptom::abort) return "an aborted answer";
  if (outcome.symptom == Symptom::empty_abort) return "an aborted answer with no output";
  if (outcome.symptom == Symptom::missing_model) return "status 404 for the model";
  return "status " + std::to_string(outcome.status);
}

}  // namespace warmroute
