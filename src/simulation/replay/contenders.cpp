#include "simulation/replay/contenders.h"

#include "simulation/replay/rivals/rival.h"

namespace warmroute::replay {

std::vector<Contender> contenders() {
  constexpr Duration kLlmdScrapeInterval = std::chrono::milliseconds(50);
  std::vector<Contender> all;
  for (const PolicyEntry& entry : policy_table()) all.push_back({entry});
  auto add_rival = [&all](Contender rival) {
    rival.is_rival = true;
    all.push_back(rival);
  };
  add_rival({.policy = {"sglang", make_sglang}});
  add_rival({.policy = {"dynamo", make_dynamo}, .always_sees_first_token = true});
  add_rival({.policy = {"llm-d", make_llm_d}, .scrape_interval = kLlmdScrapeInterval});
  add_rival({.policy = {"sticky", make_sticky}, .scrape_interval = kLlmdScrapeInterval});
  add_rival({.policy = {"lmetric", make_lmetric}, .always_sees_first_token = true});
  add_rival({.policy = {"dualmap", make_dualmap}, .always_sees_first_token = true});
  return all;
}

}  // namespace warmroute::replay
