#pragma once

#include <memory>
#include <string>
#include <vector>

#include "app/demo/sickness.h"
#include "app/demo/tally.h"
#include "server/extension.h"

namespace warmroute::demo {

// What a visitor to the console may do to the demo. Every call is on the control loop.
class Controls {
 public:
  struct EngineState {
    std::string url;
    bool alive = true;
    Sickness sickness = Sickness::none;
  };

  virtual ~Controls() = default;

  virtual Result<> switch_policy(const std::string& name) = 0;
  virtual std::vector<EngineState> engines() const = 0;
  virtual void set_alive(size_t engine, bool alive) = 0;
  virtual void set_sickness(size_t engine, Sickness sickness) = 0;
  virtual const Tally& routed_tally() const = 0;
  virtual const Tally& twin_tally() const = 0;
};

// GET and POST /console/demo. Make it on the control loop; `controls` must outlive the router.
std::unique_ptr<Extension> make_control_routes(Controls& controls);

}  // namespace warmroute::demo
