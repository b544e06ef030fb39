#include "server/sleep_routes.h"

#include <fmt/core.h>

#include "engines/engine_queries.h"
#include "lib/base/url.h"
#include "lib/telemetry/log.h"
#include "protocol/api_error.h"

namespace warmroute {
namespace {

using namespace std::chrono_literals;

// Moving a large model's weights takes minutes.
constexpr Duration kChangeTimeout = 10min;
constexpr Duration kQueryTimeout = 10s;
// Leaves a caller with the usual timeout of 30 s time for the sleep itself.
constexpr Duration kTimeToFinishRequests = 20s;

// Unless it is given a mode, vLLM aborts the requests that it is running.
Task<> let_requests_finish(const Engine& engine, Cancellation& cancellation) {
  const TimePoint deadline = Clock::now() + kTimeToFinishRequests;
  while (engine.own_in_flight() > 0 && Clock::now() < deadline) {
    if (!co_await sleep_for(20ms, &cancellation)) break;
  }
}

// The engine's own status and body, or why there are none.
http::Response relay(http::IoResult<http::Fetched> reply, const Engine& engine) {
  if (!reply) {
    int status = reply.error().fault == http::Fault::timed_out ? 504 : 502;
    return response_of(
        openai_error(status, "server_error",
                     fmt::format("Engine {} did not answer: {}", engine.id, reply.error().cause)));
  }
  http::Response response;
  response.status = reply->head.status;
  response.body = std::move(reply->body);
  // The header's text must outlive the reply, so only the two kinds that engines send are kept.
  if (!reply->head.find("content-type").value_or("").starts_with("application/json")) {
    response.content_type = "text/plain; charset=utf-8";
  }
  return response;
}

}  // namespace

struct SleepRoutes::Call {
  Member member;
  EngineAccess access;
  http::Fetch fetch;
  const OperatorCall& admin;
  bool names_mode = false;
};

Task<http::Response> SleepRoutes::handle(OperatorCall admin) const {
  const SharedSnapshot snapshot = fleet_.snapshot();
  auto named = named_engine(admin, *snapshot);
  if (!named) co_return response_of(std::move(named.error()));
  const Member* member = *named;
  const http::RequestHead& head = admin.head;

  std::string query = query_without(head.query, "id");
  std::string target = fmt::format("{}{}{}", head.path, query.empty() ? "" : "?", query);
  Call call{*member, {admin.client, keeper_.access().api_key, keeper_.access().tls}, {}, admin};
  call.names_mode = query_parameter(head.query, "mode").has_value();
  call.fetch = call.access.request(member->engine->url, target, kQueryTimeout, admin.cancellation);
  call.fetch.headers.add("X-Request-Id", admin.request_id);

  http::Response response;
  if (head.path == "/is_sleeping") {
    response = relay(co_await admin.client.fetch(std::move(call.fetch)), *member->engine);
  } else {
    call.fetch.method = "POST";
    call.fetch.timeout = kChangeTimeout;
    call.fetch.body = admin.body;
    if (!admin.body.empty()) call.fetch.headers.add("Content-Type", "application/json");
    response = co_await change_state(call, head.path == "/sleep");
  }
  response.headers.add("X-Warmroute-Engine", member->engine->id);
  co_return response;
}

Task<http::Response> SleepRoutes::change_state(Call& call, bool to_asleep) const {
  const Engine& engine = *call.member.engine;
  // Falling asleep takes a while, and a request that arrived meanwhile would be lost.
  if (to_asleep) {
    call.admin.control_loop.post([this, url = engine.url] { fleet_.begin_sleep_call(url); });
    co_await record(call, true, false);
    if (!call.names_mode) co_await let_requests_finish(engine, call.admin.cancellation);
  }
  auto reply = co_await call.access.client.fetch(std::move(call.fetch));
  if (to_asleep)
    call.admin.control_loop.post([this, url = engine.url] { fleet_.end_sleep_call(url); });
  // The engine may yet obey. Discovery's next question to it settles the state.
  if (call.admin.cancellation.cancelled()) co_return relay(std::move(reply), engine);

  bool obeyed = reply && reply->head.status / 100 == 2;
  bool asleep = obeyed ? to_asleep : call.member.asleep;
  if (obeyed && !to_asleep) {
    // A wake-up with ?tags= restores only a part, and the engine still cannot serve.
    auto still =
        co_await fetch_is_sleeping(call.access, engine.url, kQueryTimeout, call.admin.cancellation);
    asleep = still && still->value_or(false);
  }
  co_await record(call, asleep, obeyed);
  if (!obeyed) co_return relay(std::move(reply), engine);

  log::info("Engine {} is {}", engine.url, asleep ? "asleep" : "awake");
  http::Response response;
  response.status = reply->head.status == 204 ? 200 : reply->head.status;
  response.body = R"({"status":"success"})";
  co_return response;
}

Task<> SleepRoutes::record(Call& call, bool asleep, bool announce) const {
  co_await call.admin.on_control_loop([this, spec = call.member.spec, asleep, announce] {
    fleet_.set_asleep(spec->url, asleep);
    if (announce) keeper_.on_sleep_changed(spec->name, asleep);
    return true;
  });
}

}  // namespace warmroute
