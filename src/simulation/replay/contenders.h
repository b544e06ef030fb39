#pragma once

#include <optional>
#include <vector>

#include "placement/table.h"

namespace warmroute::replay {

// A policy that replay can run, and the signals that it has in its own product.
struct Contender {
  PolicyEntry policy;
  bool is_rival = false;
  std::optional<Duration> scrape_interval;  // if it is not the router's
  // Its product streams from the engine, whatever the client asked for.
  bool always_sees_first_token = false;
};

// The router's own policies, then the rivals.
std::vector<Contender> contenders();

}  // namespace warmroute::replay
