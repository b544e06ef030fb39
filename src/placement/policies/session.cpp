// Keeps each session on one engine, whatever the load, and agrees with every other replica and
// with the Python router. A request without a session id goes to the least loaded engine.

#include "placement/policies/session.h"

#include "placement/policies/session_ring.h"

namespace warmroute {
namespace {

class Session final : public Policy {
 public:
  Needs needs() const override { return {.session = true}; }

  Decision choose(const RequestFacts& facts, const Candidates& candidates,
                  TimePoint /*now*/) override {
    return rule_.choose(facts, candidates);
  }

 private:
  SessionFallback rule_;
};

}  // namespace

std::unique_ptr<Policy> make_session(const PolicyContext& /*context*/, std::string_view /*model*/) {
  return std::make_unique<Session>();
}

}  // namespace warmroute
