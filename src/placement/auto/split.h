#pragma once

#include <optional>

#include "placement/auto/bidding.h"
#include "placement/auto/roles.h"

// Whether a request is split between a prefill engine and a decode engine, and which.
namespace warmroute::automatic {

struct Split {
  Offer prefill;
  Offer decode;

  double cost() const { return prefill.quote.cost + decode.quote.cost; }
};

// Nothing if it cannot be split, or is a warm next turn.
std::optional<Split> best_split(const Bidding& bidding, const RequestEstimate& request,
                                const Roles& roles);
bool is_better(const Split& split, const Offer& whole, const Bidding& bidding,
               const RequestEstimate& request);
// The share of the teams' prefill engines that have a request.
double busy_share(const Roles& roles);

}  // namespace warmroute::automatic
