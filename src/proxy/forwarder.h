#pragma once

#include <functional>

#include "lib/async/task.h"
#include "proxy/call.h"
#include "proxy/placer.h"
#include "proxy/response_owners.h"
#include "proxy/settings.h"

namespace warmroute {

// Carries out plans: sends each leg, fails over, and relays the answer.
class Forwarder {
 public:
  // Any thread. Told whether each attempt's connection held.
  using HealthReport = std::function<void(const Engine&, bool reached)>;

  Forwarder(ProxySettings settings, Placer& placer, Traffic& traffic, HealthReport report_health);

  // Any loop. For a call whose model is known.
  Task<> forward(Call& call);
  // Any loop. Passes a request about a stored response to the engine that made it.
  Task<> forward_to_owner(Call& call, std::string_view response_id);

  // Any loop. The id of the engine that holds a stored response; empty if none does.
  Task<std::string> owner_of(std::string_view response_id, Call& call);

  ResponseOwners& response_owners() { return response_owners_; }

 private:
  class Journey;

  const ProxySettings settings_;
  Placer& placer_;
  Traffic& traffic_;
  HealthReport report_health_;
  ResponseOwners response_owners_;
};

}  // namespace warmroute
