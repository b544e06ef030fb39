#include "proxy/forwarder.h"

#include <algorithm>

#include "lib/telemetry/log.h"
#include "proxy/attempt.h"
#include "proxy/errors.h"
#include "proxy/leg_body.h"
#include "proxy/owner_search.h"
#include "proxy/relay.h"
#include "proxy/routing_log.h"

namespace warmroute {
namespace {

using http::Fault;

// Bounds the time that one request spends on a fleet that is all down.
constexpr size_t kMaxFailedEngines = 32;
constexpr size_t kMaxPrefillReplyBytes = 16 << 20;
constexpr size_t kMaxErrorReplyBytes = 64 << 10;

}  // namespace

// One call's way through its plan.
class Forwarder::Journey {
 public:
  Journey(Forwarder& forwarder, Call& call, const ApiRoute& route)
      : forwarder_(forwarder),
        settings_(forwarder.settings_),
        call_(call),
        route_(route),
        failovers_left_(settings_.failover_attempts) {}

  Task<Result<void, ApiError>> run() {
    auto plan = co_await forwarder_.placer_.place(call_, Stage::whole);
    if (!plan) co_return fail(std::move(plan.error()));
    forwarder_.traffic_.router_delay_s().observe(to_seconds(Clock::now() - call_.received_at));
    handoff_ = plan->handoff;
    forwards_priority_ = plan->forwards_priority;
    const bool split = static_cast<bool>(plan->prefill);
    if (split) {
      auto prefilled = co_await run_leg(std::move(plan->prefill), Stage::prefill);
      if (!prefilled) co_return prefilled;
      if (!is_in_service(plan->answer.engine())) {
        plan = co_await forwarder_.placer_.place(call_, Stage::decode);
        if (!plan) co_return fail(std::move(plan.error()));
      }
    }
    co_return co_await run_leg(std::move(plan->answer), split ? Stage::decode : Stage::whole);
  }

  // For a request with no model, which only one engine can answer.
  Task<Result<void, ApiError>> run_on(Engine& engine) {
    auto tried = co_await try_leg(Leg(engine), Stage::whole);
    if (!tried) co_return fail(transport_error(route_, tried.error()));
    co_return Result<void, ApiError>();
  }

 private:
  // The error that an engine gave to a leg of a split request, if any.
  using LegOutcome = http::IoResult<std::optional<ApiError>>;

  Task<Result<void, ApiError>> run_leg(Leg leg, Stage stage) {
    for (;;) {
      LegOutcome tried = co_await try_leg(std::move(leg), stage);
      if (tried && *tried) co_return fail(std::move(**tried));
      if (tried) co_return Result<void, ApiError>();
      if (may_fail_over(tried.error())) {
        if (auto again = co_await forwarder_.placer_.place(call_, stage)) {
          leg = std::move(again->answer);
          continue;
        }
        if (Engine* engine =
                stage == Stage::whole && !call_.pinned ? untried_ejected_engine() : nullptr) {
          leg = Leg(*engine);
          continue;
        }
      }
      co_return fail(stage == Stage::whole ? transport_error(route_, tried.error())
                                           : leg_transport_error(stage, handoff_, tried.error()));
    }
  }

  bool is_in_service(const Engine& engine) {
    const ModelRoute* route = call_.loop.routing()->find(call_.model);
    return route != nullptr && route->pool->candidates->in_slot(engine.slot) == &engine;
  }

  // When every engine in service has failed, one that was ejected may be back already.
  Engine* untried_ejected_engine() {
    for (const Member& member : call_.loop.routing()->fleet->members) {
      if (member.ejected && !member.asleep &&
          std::ranges::count(member.spec->models, call_.model, &ServedModel::name) > 0 &&
          std::ranges::count(call_.failed_engines, member.engine->serial) == 0) {
        return member.engine.get();
      }
    }
    return nullptr;
  }

  bool may_fail_over(const http::Error& error) {
    if (error.fault == Fault::cancelled || error.fault == Fault::exhausted) return false;
    if (call_.failed_engines.size() >= kMaxFailedEngines) return false;
    // Nothing was sent, so trying elsewhere cannot run the request twice.
    if (error.fault == Fault::unreachable) return true;
    if (failovers_left_ == 0) return false;
    --failovers_left_;
    return true;
  }

  // Fails only if nothing has reached the client.
  Task<LegOutcome> try_leg(Leg leg, Stage stage) {
    const std::shared_ptr<const Engine> engine = leg.engine().shared_from_this();
    const std::optional<uint32_t> rank = leg.rank();
    const LoopContext::EngineLink link = call_.loop.link_to(*engine);
    const TimePoint now = Clock::now();
    log_routing(call_, engine->url, now);
    Attempt attempt(call_, std::move(leg), link.traffic, now);
    http::Headers headers = headers_for(stage, rank);
    call_.stage = stage;
    if (call_.observer != nullptr) call_.observer->on_attempt(engine->url, headers);
    auto reply = co_await send(*link.upstream, headers, stage, now);
    if (!reply) co_return fail(note_failure(attempt, *engine, std::move(reply.error())));
    forwarder_.report_health_(*engine, true);
    attempt.on_head(reply->head());
    if (stage == Stage::prefill || (stage == Stage::decode && reply->head().status >= 400)) {
      co_return co_await keep_reply(attempt, *reply, *engine, stage);
    }
    call_.request.reset();
    RelayOptions options{route_, engine->id, settings_.stream_silence_timeout};
    if (route_.api == Api::responses) {
      options.on_response_id = [&](std::string_view id) {
        forwarder_.response_owners_.remember(id, engine->id);
      };
    }
    if (auto relayed = co_await relay(call_, attempt, *reply, std::move(options)); !relayed) {
      co_await refuse(call_, transport_error(route_, relayed.error()));
    }
    if (call_.broken_by) blame(*engine, *call_.broken_by);
    co_return std::nullopt;
  }

  Task<http::IoResult<http::Reply>> send(http::Upstream& upstream, const http::Headers& headers,
                                         Stage stage, TimePoint now) {
    const std::optional<Splice> body =
        call_.request ? std::optional(body_for(stage)) : std::nullopt;
    const std::vector<std::string_view> pieces =
        body ? body->pieces() : std::vector<std::string_view>();
    std::string stored_target;
    if (!body) stored_target.append(call_.head.path).append("?").append(call_.head.query);
    if (stored_target.ends_with('?')) stored_target.pop_back();
    co_return co_await upstream.send({.method = body ? route_.method : call_.head.method,
                                      .target = body ? route_.path : stored_target,
                                      .headers = headers,
                                      .body = pieces,
                                      .connect_timeout = settings_.connect_timeout,
                                      .head_deadline = deadline_after(now, settings_.reply_timeout),
                                      .cancellation = &call_.cancellation});
  }

  Splice body_for(Stage stage) {
    const Request& request = *call_.request;
    Splice body(request);
    if (call_.model != request.model()) body.set_model(call_.model);
    if (forwards_priority_) {
      body.set(call_.loop.routing()->settings.priority_field,
               std::to_string(call_.facts->priority));
    }
    if (stage == Stage::prefill) limit_to_prefill(body, request, handoff_);
    if (stage == Stage::decode && transfer_params_)
      body.set("kv_transfer_params", *transfer_params_);
    return body;
  }

  http::Headers headers_for(Stage stage, std::optional<uint32_t> rank) const {
    // The body has been decoded, and the router itself reads the replies of a split request.
    const std::string_view dropped[] = {
        kCredentialHeaders[0], kCredentialHeaders[1],
        kCredentialHeaders[2], "x-request-id",
        "content-encoding",    stage == Stage::whole ? "" : "accept-encoding"};
    http::Headers headers;
    headers.add_end_to_end(call_.head, dropped);
    add_credentials(headers, call_, settings_.engine_key);
    headers.add("X-Request-Id", call_.id);
    if (rank && !call_.head.find("x-data-parallel-rank")) {
      headers.add("X-data-parallel-rank", std::to_string(*rank));
    }
    if (stage != Stage::whole && handoff_ == Handoff::shared_cache && !call_.key &&
        !call_.head.find("authorization")) {
      headers.add_bearer(settings_.split_request_key);
    }
    return headers;
  }

  // Reads a reply that is not for the client as it stands.
  Task<LegOutcome> keep_reply(Attempt& attempt, http::Reply& reply, const Engine& engine,
                              Stage stage) {
    const int status = reply.head().status;
    const TimePoint deadline = deadline_after(Clock::now(), settings_.stream_silence_timeout);
    auto body = co_await reply.read_start(
        status >= 400 ? kMaxErrorReplyBytes : kMaxPrefillReplyBytes, deadline, &call_.cancellation);
    if (!body) co_return fail(note_failure(attempt, engine, std::move(body.error())));
    attempt.on_body(*body, Clock::now());
    attempt.end();
    if (status >= 400) co_return leg_status_error(stage, handoff_, status, *body);
    if (handoff_ == Handoff::kv_transfer_params) {
      transfer_params_ = transfer_params(*body, engine.address.host);
      if (!transfer_params_) {
        log::warning("{} gave no kv_transfer_params for request {}, so decode repeats the prefill",
                     engine.url, call_.id);
      }
    }
    co_return std::nullopt;
  }

  http::Error note_failure(Attempt& attempt, const Engine& engine, http::Error error) {
    attempt.end(error.fault);
    blame(engine, error);
    if (error.fault != Fault::cancelled) {
      log::warning("Request {} failed on {}: {}", call_.id, engine.url, error.cause);
    }
    return error;
  }

  void blame(const Engine& engine, const http::Error& error) {
    call_.failed_engines.push_back(engine.serial);
    if (error.fault == Fault::unreachable || error.fault == Fault::disconnected) {
      forwarder_.report_health_(engine, false);
    }
  }

  Forwarder& forwarder_;
  const ProxySettings& settings_;
  Call& call_;
  const ApiRoute& route_;
  uint32_t failovers_left_;
  Handoff handoff_ = Handoff::shared_cache;
  bool forwards_priority_ = false;
  std::optional<std::string> transfer_params_;
};

Forwarder::Forwarder(ProxySettings settings, Placer& placer, Traffic& traffic,
                     HealthReport report_health)
    : settings_(std::move(settings)),
      placer_(placer),
      traffic_(traffic),
      report_health_(std::move(report_health)) {}

Task<> Forwarder::forward(Call& call) {
  Journey journey(*this, call, call.request->route());
  if (auto done = co_await journey.run(); !done) co_await refuse(call, std::move(done.error()));
}

Task<std::string> Forwarder::owner_of(std::string_view response_id, Call& call) {
  return find_owner(response_owners_, response_id, call, settings_.engine_key);
}

Task<> Forwarder::forward_to_owner(Call& call, std::string_view response_id) {
  const std::string owner_id = co_await owner_of(response_id, call);
  const Member* owner = call.loop.routing()->fleet->find_engine(owner_id);
  if (owner == nullptr) {
    co_return co_await refuse(
        call, openai_error(404, "invalid_request_error",
                           "Response with id '" + std::string(response_id) + "' not found."));
  }
  Journey journey(*this, call, *find_route("/v1/responses"));
  auto done = co_await journey.run_on(*owner->engine);
  if (!done) co_await refuse(call, std::move(done.error()));
}

}  // namespace warmroute
