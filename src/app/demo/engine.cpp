#include "app/demo/engine.h"

#include "app/demo/traffic.h"
#include "lib/async/task_group.h"
#include "lib/base/text.h"
#include "lib/telemetry/log.h"

namespace warmroute::demo {
namespace {

constexpr Duration kRevivalRetry = std::chrono::seconds(1);
// By Sickness, for POST /sim/faults.
constexpr std::string_view kFaults[] = {"", R"({"kind":"status","status":500})",
                                        R"({"kind":"slow","factor":20})"};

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
  set_sickness(Sickness::none);
}

void MortalEngine::set_sickness(Sickness sickness) {
  sickness_ = sickness;
  changed_.notify();
}

Task<> MortalEngine::run(http::Client& client, Cancellation& stop) {
  for (;;) {
    if (engine_) {
      TaskGroup life;
      life.spawn(engine_->run(life.cancellation()));
      co_await live_until_killed(client, stop);
      co_await life.stop();
      // At the end its sockets stay open, or the router would warn of losing its events.
      if (stop.cancelled()) co_return;
      engine_.reset();
    }
    while (!is_alive_ && !stop.cancelled()) co_await changed_.wait(kNever, &stop);
    if (stop.cancelled()) co_return;
    if (auto revived = sim::Engine::open(settings_)) {
      engine_ = std::move(*revived);
    } else {
      log::warning("Cannot revive {} yet: {}", url_, revived.error());
      co_await sleep_for(kRevivalRetry, &stop);
    }
  }
}

Task<> MortalEngine::live_until_killed(http::Client& client, Cancellation& stop) {
  Sickness applied = Sickness::none;
  while (is_alive_ && !stop.cancelled()) {
    if (applied == sickness_) {
      co_await changed_.wait(kNever, &stop);
      continue;
    }
    applied = sickness_;
    co_await send_faults(client, "DELETE", "", stop);
    if (applied == Sickness::none) continue;
    co_await send_faults(client, "POST", kFaults[static_cast<size_t>(applied)], stop);
  }
}

Task<> MortalEngine::send_faults(http::Client& client, std::string_view method,
                                 std::string_view body, Cancellation& stop) {
  http::Fetch request{.method = method,
                      .url = url_ + "/sim/faults",
                      .body = std::string(body),
                      .cancellation = &stop};
  request.headers.add("content-type", "application/json");
  const auto reply = co_await client.fetch(std::move(request));
  if (stop.cancelled() || (reply && reply->head.status == 200)) co_return;
  log::warning("Cannot change the faults of {}: {}", url_,
               reply ? reply->body : reply.error().cause);
}

}  // namespace warmroute::demo
