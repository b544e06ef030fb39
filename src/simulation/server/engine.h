#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "lib/async/task.h"
#include "lib/async/wakeup.h"
#include "lib/base/result.h"
#include "simulation/server/settings.h"

namespace warmroute::sim {

// A modelled vLLM behind HTTP. Make, run and destroy it on one loop, which may hold many.
class Engine {
 public:
  // Binds every port. Connections wait until run() is called.
  static Result<std::unique_ptr<Engine>> open(EngineSettings settings);
  ~Engine();

  // Serves until `stop`, then lets open requests end.
  Task<> run(Cancellation& stop);

  uint16_t port() const;
  std::string url() const;
  // The first rank's; empty if it publishes none.
  std::string events_endpoint() const;

 private:
  struct Parts;
  explicit Engine(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace warmroute::sim
