// The routes under /sim/, which make an engine sick and show what reached it.

#include <fmt/core.h>

#include "lib/base/text.h"
#include "lib/http/exchange.h"
#include "simulation/server/handlers.h"

namespace warmroute::sim {
namespace {

void set_freeze(Call& call, Freeze::Extent extent) {
  Freeze& freeze = call.engine.freeze;
  const bool frozen = extent != Freeze::Extent::none;
  freeze.metrics_page = frozen ? show_metrics(call)->body : "";
  freeze.set(extent);
  for (Rank& rank : call.engine.ranks) rank.set_frozen(frozen);
}

void set_slowdown(EngineState& engine, double factor) {
  for (Rank& rank : engine.ranks) rank.set_speed(engine.settings.profile.speed / factor);
}

}  // namespace

Task<Handled<>> add_fault(Call& call) {
  const Result<Fault> fault = Fault::parse(call.json);
  if (!fault) co_return bad_request(fault.error());
  EngineState& engine = call.engine;
  switch (fault->kind) {
    case Fault::Kind::freeze:
      set_freeze(call, Freeze::Extent::core);
      break;
    case Fault::Kind::freeze_process:
      set_freeze(call, Freeze::Extent::process);
      break;
    case Fault::Kind::slow:
      set_slowdown(engine, fault->factor);
      break;
    case Fault::Kind::refuse:
      engine.refusal_length = fault->duration;
      engine.refusal_asked.notify();
      // Lets the port close before the client hears that it has.
      co_await sleep_for(std::chrono::milliseconds(2));
      break;
    case Fault::Kind::drop_events:
      if (engine.publishers.empty()) co_return bad_request("This engine publishes no KV events.");
      for (auto& publisher : engine.publishers) {
        publisher->drop_next(fault->count.value_or(INT64_MAX));
      }
      break;
    default:
      if (!engine.faults.add(*fault)) {
        co_return bad_request("Too many faults are waiting. DELETE /sim/faults clears them.");
      }
  }
  co_await call.exchange.respond(json_reply("{}"));
  co_return Handled<>();
}

Answer clear_faults(Call& call) {
  call.engine.faults.clear();
  set_slowdown(call.engine, 1);
  set_freeze(call, Freeze::Extent::none);
  for (auto& publisher : call.engine.publishers) publisher->drop_next(0);
  return json_reply("{}");
}

Answer list_requests(Call& call) {
  std::string items;
  for (const auto& request : call.engine.request_log.requests()) {
    append_item(items, fmt::format(R"({{"time":{},"path":{},"user":{},"cached_tokens":{}}})",
                                   request->arrived_at_unix_s, json_string(request->path),
                                   json_string(request->user), request->cached_tokens));
  }
  return json_reply("[" + items + "]");
}

}  // namespace warmroute::sim
