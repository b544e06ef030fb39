#include "app/serve.h"

#include <csignal>
#include <cstdio>

#include "app/router.h"
#include "lib/telemetry/log.h"

namespace warmroute {

namespace {

Task<> serve_until_stopped(Router& router, Router::Shutdown& shutdown, int& exit_code) {
  if (Result<> served = co_await router.run(shutdown); !served) {
    log::write(log::Level::critical, served.error());
    exit_code = 1;
  }
}

}  // namespace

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
  Router::Shutdown shutdown;
  auto escalate = [&] { (shutdown.stop.cancelled() ? shutdown.hurry : shutdown.stop).cancel(); };
  loop.on_signal(SIGTERM, escalate);
  loop.on_signal(SIGINT, [&] {
    shutdown.skip_delay = true;
    escalate();
  });
  loop.on_signal(SIGHUP, [&] { (*router)->reload(); });
  int exit_code = 0;
  loop.run(serve_until_stopped(**router, shutdown, exit_code));
  return exit_code;
}

}  // namespace warmroute
