#include "proxy/pick.h"

#include <algorithm>

#include "fleet/availability.h"
#include "lib/base/once_a_minute.h"
#include "lib/base/text.h"
#include "lib/telemetry/log.h"
#include "proxy/blame.h"
#include "proxy/body_check.h"
#include "proxy/gateway.h"
#include "proxy/reply_headers.h"
#include "proxy/routing_log.h"

namespace warmroute {
namespace {

// The request's load stays on the engine for this long at most while the router checks on it.
constexpr Duration kTimeToReachEngine = std::chrono::seconds(1);

// An engine's own errors are JSON.
bool may_be_gateways_error(const http::ResponseHead& head) {
  return head.status >= 502 && head.status <= 504 &&
         !starts_with_ignoring_case(head.find("content-type").value_or(""), "application/json");
}

class PickedAttempt {
 public:
  PickedAttempt(Forwarding& forwarding, Prepared& prepared, Cancellation& cancellation)
      : forwarding_(forwarding), prepared_(prepared), cancellation_(cancellation) {
    begin_attempt();
  }

  Task<Outcome> run() {
    if (call_.cancellation.cancelled())
      co_return attempt_->end(http::Error{http::Fault::cancelled});
    log_routing(call_, prepared_.session, engine_->url, started_at_);
    commit();
    co_await send();
    const http::ResponseHead* head = co_await gateway_.read_reply_head(cancellation_);
    if (head != nullptr) co_await follow_served_endpoint();
    if (head == nullptr || !co_await follow_reply(*head)) co_await end_early();
    Outcome& outcome = attempt_->end();
    if (outcome.error && !outcome.has_fault(http::Fault::cancelled))
      log::warning("Request {} failed on {}: {}", call_.id, engine_->url, outcome.error->cause);
    outcome.relayed = true;
    co_return std::move(outcome);
  }

 private:
  void begin_attempt() {
    engine_ = prepared_.leg.engine().shared_from_this();
    attempt_.emplace(call_, prepared_, call_.loop.link_to(*engine_).traffic,
                     forwarding_.model_traffic, cancellation_, started_at_);
  }

  void commit() {
    forwarding_.has_answered = attempt_->so_far().has_output;
    if (forwarding_.on_commit) forwarding_.on_commit(attempt_->so_far());
  }

  Task<> send() {
    const http::Headers headers = take_headers(call_, prepared_, engine_->url);
    const std::optional<Splice> body = std::exchange(prepared_.body, std::nullopt);
    co_await gateway_.send_pick(endpoints(), headers,
                                body ? body->pieces() : std::vector<std::string_view>());
  }

  // The engine, then those with the least load of the others that could serve the request.
  std::string endpoints() const {
    std::string list = endpoint_of(*engine_);
    const Target* target = call_.target_in(*call_.loop.routing());
    if (gateway_.fallback_endpoints == 0 || !forwarding_.may_retry ||
        prepared_.stage != Stage::whole || target == nullptr || target->provider) {
      return list;
    }
    const SharedCandidates usable = usable_engines(*target->model, {&engine_->serial, 1});
    std::vector<std::pair<uint32_t, const Engine*>> others;
    for (const Candidate& other : *usable) {
      if (gateway_.allows(*other.engine) && other.engine->traits()->serves_whole_requests)
        others.emplace_back(other.engine->in_flight(), other.engine.get());
    }
    std::ranges::sort(others);
    others.resize(std::min<size_t>(others.size(), gateway_.fallback_endpoints));
    for (const auto& [load, other] : others) list.append(",").append(endpoint_of(*other));
    return list;
  }

  // If the gateway has gone to another engine, the load and the credit move there.
  Task<> follow_served_endpoint() {
    const std::string& served = gateway_.served_endpoint;
    if (served.empty() || served == endpoint_of(*engine_)) co_return;
    const SharedSnapshot fleet = call_.loop.routing()->fleet;
    const auto member = std::ranges::find(
        fleet->members, served, [](const Member& one) { return endpoint_of(*one.engine); });
    static OnceAMinute warning;
    if (warning.is_due()) {
      log::warning("The gateway sent request {} to {} in place of {}", call_.id,
                   member != fleet->members.end() ? served : "an unknown endpoint",
                   endpoint_of(*engine_));
    }
    if (member == fleet->members.end()) co_return;
    // The reply waits meanwhile, and an engine that is merely slow to connect is not to blame.
    constexpr Duration kTimeToBeRefused = std::chrono::milliseconds(50);
    const TimePoint deadline = Clock::now() + kTimeToBeRefused;
    std::optional<http::Error> error = co_await reach_engine(deadline);
    if (!error || Clock::now() >= deadline) attempt_->mark_unjudged();
    Blame().on_end(attempt_->end(error.value_or(
                       http::Error{http::Fault::disconnected, "the gateway passed it over"})),
                   Clock::now());
    prepared_.leg = Leg(*member->engine);
    begin_attempt();
  }

  // False if the reply did not reach its end.
  Task<bool> follow_reply(const http::ResponseHead& head) {
    attempt_->on_head(head);
    if (may_be_gateways_error(head)) {
      if (auto error = co_await reach_engine(Clock::now() + kTimeToReachEngine))
        attempt_->end(std::move(error));
    }
    BodyCheck check(*attempt_, head, forwarding_.route);
    // Without a length, no writer holds the head back, for which the gateway may be waiting.
    out_.start_reply(head.status, relayed_headers(head, call_, engine_->id, {}), std::nullopt);
    if (!co_await out_.write({})) co_return false;
    if (gateway_.shows_reply_body) co_return co_await follow_body(check);

    co_await gateway_.read_reply_piece(cancellation_);
    // A frozen engine still sends a stream's head, so that stream ends only when its client leaves.
    if (attempt_->is_event_stream() && engine_->health.is_frozen()) co_return false;
    attempt_->assume_answered();
    attempt_->end();
    co_await out_.finish({});
    co_return true;
  }

  Task<bool> follow_body(BodyCheck& check) {
    std::string start;  // of a reply that has shown no output
    bool awaits_response_id = forwarding_.route.api == Api::responses;
    for (;;) {
      const std::optional<std::string_view> piece =
          co_await gateway_.read_reply_piece(cancellation_);
      if (!piece) co_return false;
      const TimePoint now = Clock::now();
      const bool had_output = attempt_->so_far().has_output;
      if (check.begins_badly(*piece)) attempt_->end(BodyCheck::bad_beginning());
      attempt_->on_body(*piece, now);
      if (awaits_response_id)
        awaits_response_id = !remember_response(forwarding_, *attempt_, engine_->id);
      if (!attempt_->so_far().has_output) {
        start += piece->substr(0, kMaxJudgedBytes - start.size());
        if (gateway_.has_read_reply()) attempt_->on_whole_body(start, now);
      }
      if (!had_output && attempt_->so_far().has_output) {
        std::string().swap(start);
        commit();
      }
      if (gateway_.has_read_reply()) {
        // Before the last write, so that the client's next request finds the engine free.
        attempt_->end();
        co_await out_.finish(*piece);
        co_return true;
      }
      if (!co_await out_.write(*piece)) co_return false;
    }
  }

  // A gateway ends in the same way whether its client has left or its engine has died.
  Task<> end_early() {
    std::optional<http::Error> error;
    if (!cancellation_.cancelled()) {
      error = co_await reach_engine(Clock::now() + kTimeToReachEngine);
      if (!error) call_.cancellation.cancel();
    }
    if (!error && !gateway_.shows_reply_body) attempt_->assume_prompt_computed();
    Outcome& outcome = attempt_->end(error.value_or(http::Error{http::Fault::cancelled}));
    if (error && outcome.status == 0) outcome.status = 503;
  }

  Task<std::optional<http::Error>> reach_engine(TimePoint deadline) {
    const std::shared_ptr<http::Upstream> upstream = call_.loop.link_to(*engine_).upstream;
    auto link = co_await upstream->connect(deadline, nullptr);
    if (link) co_return std::nullopt;
    co_return std::move(link.error());
  }

  Forwarding& forwarding_;
  Prepared& prepared_;
  Cancellation& cancellation_;
  const Call& call_ = forwarding_.call;
  Gateway& gateway_ = *call_.gateway;
  EarlyHead& out_ = forwarding_.out;
  const TimePoint started_at_ = Clock::now();
  std::shared_ptr<const Engine> engine_;
  std::optional<Attempt> attempt_;
};

}  // namespace

Task<Outcome> pick(Forwarding& forwarding, Prepared& prepared, Cancellation& cancellation) {
  PickedAttempt attempt(forwarding, prepared, cancellation);
  co_return co_await attempt.run();
}

}  // namespace warmroute
