#include "placement/policies/round_robin.h"

#include "placement/policies/rotation.h"

namespace warmroute {
namespace {

class RoundRobin final : public Policy {
 public:
  Decision choose(const Query& query) const override {
    return {rotation_.next(query.candidates), "round_robin"};
  }
  std::unique_ptr<Flight> commit(const Query& query, const Decision& decision) override {
    rotation_.move_past(query.candidates, decision.engine);
    return nullptr;
  }

 private:
  Rotation rotation_;
};

}  // namespace

std::unique_ptr<Policy> make_round_robin(const PolicyContext& /*context*/,
                                         std::string_view /*model*/) {
  return std::make_unique<RoundRobin>();
}

}  // namespace warmroute
