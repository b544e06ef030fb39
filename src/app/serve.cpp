#include "app/serve.h"

#include <csignal>
#include <cstdio>

#include "app/router.h"
#include "telemetry/log.h"

namespace warmroute {

int run_serve(flags::Arguments arguments) {
  auto startup = load_settings(arguments);
  if (!startup) return flags::report("warmroute", startup.error());
  if (startup->printout) {
    std::fputs(startup->printout->c_str(), stdout);
    return 0;
  }
  log::configure(startup->configuration.settings.logging);
  for (const std::string& warning : startup->configuration.warnings) log::warning("{}", warning);

  Loop loop;
  auto router = Router::open(std::move(startup->configuration));
  if (!router) {
    log::write(log::Level::critical, router.error());
    return 1;
  }
  Cancellation stop;
  Cancellation hurry;
  loop.on_signal(SIGTERM, [&] { (stop.cancelled() ? hurry : stop).cancel(); });
  loop.on_signal(SIGINT, [&] {
    stop.cancel();
    hurry.cancel();
  });
  loop.on_signal(SIGHUP, [&] { (*router)->reload(); });
  loop.run((*router)->run(stop, hurry));
  return 0;
}

}  // namespace warmroute
