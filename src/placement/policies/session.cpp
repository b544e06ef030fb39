// Keeps each session on one engine, whatever the load, and agrees with every other replica and
// with the Python router. A request without a session id goes to the least loaded engine.

#include "placement/policies/session.h"

#include "placement/policies/session_ring.h"

namespace warmroute {
std::unique_ptr<Policy> make_session(const PolicyContext& /*context*/, std::string_view /*model*/) {
  return std::make_unique<SessionPolicy>(Needs{.session = true});
}

}  // namespace warmroute
