#include "simulation/server/engine.h"

#include <utility>

#include "lib/base/url.h"
#include "lib/http/server.h"
#include "lib/telemetry/log.h"
#include "simulation/server/call.h"
#include "simulation/server/lmcache_worker.h"
#include "simulation/server/routes.h"

namespace warmroute::sim {
namespace {

constexpr Duration kReopenDelay = std::chrono::milliseconds(200);

struct OpenPort {
  OpenPort(http::Listener bound, EngineState& state)
      : listener(std::move(bound)),
        server({.idle_timeout = state.settings.keep_alive},
               [&state](http::Exchange& exchange) { return serve(state, exchange); }) {}

  http::Listener listener;
  http::Server server;
};

Task<> close_port(std::unique_ptr<OpenPort> port, Duration timeout) {
  co_await port->server.stop(Clock::now() + timeout);
}

// Null if stopped first.
Task<std::unique_ptr<OpenPort>> reopen_port(EngineState& state, Duration delay,
                                            Cancellation& stop) {
  for (; co_await sleep_for(delay, &stop); delay = kReopenDelay) {
    auto listener = http::Listener::open(state.settings.host, state.settings.port);
    if (listener) co_return std::make_unique<OpenPort>(std::move(*listener), state);
    log::warning("Still refusing connections: {}", listener.error());
  }
  co_return nullptr;
}

}  // namespace

struct Engine::Parts {
  EngineState state;
  std::unique_ptr<OpenPort> port;
  std::unique_ptr<LmcacheWorker> worker;
};

Engine::Engine(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}
Engine::~Engine() = default;

Result<std::unique_ptr<Engine>> Engine::open(EngineSettings settings) {
  auto listener = http::Listener::open(settings.host, settings.port);
  if (!listener) return fail(listener.error());
  settings.port = listener->port();
  settings.max_model_len =
      std::min<uint64_t>(settings.max_model_len, settings.profile.kv_capacity_tokens);

  auto parts = std::make_unique<Parts>();
  EngineState& state = parts->state;
  state.settings = settings;
  state.started_at_unix_s = unix_now();
  for (const std::string& name : settings.models) {
    if (!state.find_model(name)) state.models.push_back({name, name, "", 0, Tokenizer(name)});
  }
  parts->port = std::make_unique<OpenPort>(std::move(*listener), state);

  auto publishers = EventPublisher::open_for_ranks(settings);
  if (!publishers) return fail(publishers.error());
  state.publishers = std::move(*publishers);
  if (!settings.lmcache.pull_address.empty()) {
    auto worker = LmcacheWorker::connect(settings);
    if (!worker) return fail(worker.error());
    parts->worker = std::move(*worker);
  }
  for (uint32_t index = 0; index < settings.ranks; ++index) {
    Rank& rank = state.ranks.emplace_back(settings.profile);
    if (!state.publishers.empty()) rank.add_feed(*state.publishers[index]);
    if (parts->worker) rank.add_feed(*parts->worker);
  }
  return std::unique_ptr<Engine>(new Engine(std::move(parts)));
}

Task<> Engine::run(Cancellation& stop) {
  EngineState& state = parts_->state;
  TaskGroup feeds;
  for (auto& publisher : state.publishers) feeds.spawn(publisher->run(feeds.cancellation()));
  if (parts_->worker) feeds.spawn(parts_->worker->run(feeds.cancellation()));

  TaskGroup closing;
  for (std::unique_ptr<OpenPort> port = std::move(parts_->port); port;) {
    port->server.accept_from(port->listener);
    co_await state.refusal_asked.wait(kNever, &stop);
    closing.spawn(close_port(std::move(port), state.settings.shutdown_timeout));
    port = co_await reopen_port(state, state.refusal_length, stop);
  }
  co_await closing.join();
  for (Rank& rank : state.ranks) rank.abort_all();
  co_await state.background.join();
  co_await feeds.stop();
}

uint16_t Engine::port() const { return parts_->state.settings.port; }

std::string Engine::url() const {
  return "http://" + join_host_port(parts_->state.settings.host, port());
}

std::string Engine::events_endpoint() const {
  const auto& publishers = parts_->state.publishers;
  return publishers.empty() ? "" : publishers.front()->endpoint();
}

}  // namespace warmroute::sim
