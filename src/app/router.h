#pragma once

#include <cstdint>
#include <memory>

#include "app/config/load.h"
#include "lib/async/task.h"
#include "lib/async/wakeup.h"
#include "server/extension.h"

namespace warmroute {

// The whole router: builds the parts and hands them to each other. It belongs to the control loop.
class Router {
 public:
  // Binds its ports, and blocks on small files. `extra` joins those that the settings switch on.
  static Result<std::unique_ptr<Router>> open(Configuration configuration,
                                              std::unique_ptr<Extension> extra = nullptr);
  ~Router();

  uint16_t port() const;

  struct Shutdown {
    Cancellation stop;        // begins the drain
    Cancellation hurry;       // cuts what is still open
    bool skip_delay = false;  // there is no load balancer to wait for
  };
  // Fails only before it serves.
  Task<Result<>> run(Shutdown& shutdown);

  // Reads the config file now.
  void reload();
  // Takes over the reloadable settings, or changes nothing and says why.
  Result<> apply(const Settings& settings);

 private:
  class Parts;
  explicit Router(std::unique_ptr<Parts> parts);
  std::unique_ptr<Parts> parts_;
};

}  // namespace warmroute
