#include "app/demo/engine.h"

#include "app/demo/traffic.h"
#include "lib/async/task_group.h"
#include "lib/base/text.h"
#include "lib/telemetry/log.h"

namespace warmroute::demo {
namespace {

constexpr Duration kRevivalRetry = std::chrono::seconds(1);

}  // namespace

Result<std::unique_ptr<MortalEngine>> MortalEngine::open() {
  const sim::EngineSettings settings{.port = 0,
                                     .models = {std::string(kModel)},
                                     .shutdown_timeout = Duration::zero(),
                                     .events = {.port = 0}};
  auto engine = sim::Engine::open(settings);
  if (!engine) return fail(engine.error());
  return std::unique_ptr<MortalEngine>(new MortalEngine(std::move(*engine), settings));
}

MortalEngine::MortalEngine(std::unique_ptr<sim::Engine> engine, sim::EngineSettings settings)
    : engine_(std::move(engine)),
      settings_(std::move(settings)),
      url_(engine_->url()),
      events_endpoint_(engine_->events_endpoint()) {
  settings_.port = engine_->port();
  settings_.events.port = parse_integer(split(events_endpoint_, ':').back());
}

void MortalEngine::set_alive(bool alive) {
  is_alive_ = alive;
  changed_.notify();
}

Task<> MortalEngine::run(Cancellation& stop) {
  for (;;) {
    if (engine_) {
      TaskGroup life;
      life.spawn(engine_->run(life.cancellation()));
      co_await wait_until_alive_is(false, stop);
      co_await life.stop();
      // At the end its sockets stay open, or the router would warn of losing its events.
      if (stop.cancelled()) co_return;
      engine_.reset();
    }
    co_await wait_until_alive_is(true, stop);
    if (stop.cancelled()) co_return;
    if (auto revived = sim::Engine::open(settings_)) {
      engine_ = std::move(*revived);
    } else {
      log::warning("Cannot revive {} yet: {}", url_, revived.error());
      co_await sleep_for(kRevivalRetry, &stop);
    }
  }
}

Task<> MortalEngine::wait_until_alive_is(bool alive, Cancellation& stop) {
  while (is_alive_ != alive && !stop.cancelled()) co_await changed_.wait(kNever, &stop);
}

}  // namespace warmroute::demo
