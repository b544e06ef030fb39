#pragma once

#include <memory>
#include <string>
#include <vector>

#include "app/demo/engine.h"
#include "app/demo/tally.h"
#include "app/router.h"
#include "lib/telemetry/log.h"
#include "server/extension.h"

namespace warmroute::demo {

struct Layout {
  uint16_t port = 0;
  std::string routing_logic = Settings().routing_logic;
  uint32_t engines = 4;
  uint32_t users = 24;
  log::Level log_level = log::Level::warning;
};

// A router, its engines and its users. It belongs to the control loop.
class Deployment {
 public:
  // With `controls`, the router serves the console.
  flags::Parsed<> open(const Layout& layout, std::unique_ptr<Extension> controls = nullptr);
  Task<> run(Cancellation& stop);

  Result<> switch_policy(const std::string& name);
  void restart_tally() { tally_ = {.policy = layout_.routing_logic}; }

  std::string url() const;
  const std::vector<std::unique_ptr<MortalEngine>>& engines() const { return engines_; }
  const Tally& tally() const { return tally_; }

 private:
  Task<> serve(Router::Shutdown& shutdown);
  flags::Parsed<Configuration> configure_router(const std::string& routing_logic) const;

  Layout layout_;
  std::vector<std::unique_ptr<MortalEngine>> engines_;
  std::unique_ptr<Router> router_;
  Tally tally_;
};

}  // namespace warmroute::demo
