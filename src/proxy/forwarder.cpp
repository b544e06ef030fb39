#include "proxy/forwarder.h"

#include <fmt/core.h>

#include "lib/telemetry/log.h"
#include "proxy/body_check.h"
#include "proxy/call_observer.h"
#include "proxy/errors.h"
#include "proxy/routing_log.h"

namespace warmroute {
namespace {

constexpr size_t kMaxPrefillReplyBytes = 16 << 20;
constexpr size_t kMaxErrorReplyBytes = 64 << 10;

constexpr std::string_view kReplacedHeaders[] = {
    "date", "server", "x-request-id", "x-warmroute-engine",
    // vLLM allows every origin, and that is the router's to decide.
    "access-control-allow-origin", "access-control-allow-credentials",
    "access-control-expose-headers"};
// These are about the operator's account, or about the provider's host.
constexpr std::string_view kProviderHeaders[] = {
    "set-cookie", "openai-organization", "openai-project", "alt-svc", "strict-transport-security"};

// All that differs between an engine and a provider once a request is prepared.
struct Destination {
  std::string_view url;
  std::string_view id;  // for X-Warmroute-Engine
  std::string_view base_path;
  std::shared_ptr<http::Upstream> upstream;
  std::shared_ptr<ServerTraffic> traffic;
  Duration connect_timeout{};
  Duration reply_timeout{};
  Duration silence_timeout{};
  std::span<const std::string_view> hidden_headers;
  bool owes_json = false;  // another reply comes from a gateway in front of it
};

Destination destination_of(const Forwarding& forwarding, const Prepared& prepared) {
  LoopContext& loop = forwarding.call.loop;
  if (const Provider* provider = prepared.provider.get()) {
    const ApiRoute& route = forwarding.route;
    return {.url = provider->base_url,
            .id = provider->name,
            .base_path = provider->base_path,
            .upstream = loop.client().shared_upstream(provider->origin, provider->tls),
            .traffic = provider->traffic,
            .reply_timeout = provider->timeout,
            .silence_timeout = provider->timeout,
            .hidden_headers = kProviderHeaders,
            .owes_json = !forwarding.streaming && route.api != Api::speech &&
                         route.body != BodyKind::multipart};
  }
  const Engine& engine = prepared.leg.engine();
  const LoopContext::EngineLink& link = loop.link_to(engine);
  return {.url = engine.url,
          .id = engine.id,
          .upstream = link.upstream,
          .traffic = link.traffic,
          .connect_timeout = forwarding.settings.connect_timeout,
          .reply_timeout = forwarding.settings.reply_timeout,
          .silence_timeout = forwarding.settings.stream_silence_timeout};
}

Task<http::IoResult<http::Reply>> send(const Forwarding& forwarding, const Destination& server,
                                       Prepared& prepared, TimePoint now) {
  const Call& call = forwarding.call;
  http::Headers headers = std::move(prepared.added_headers);
  if (!prepared.provider) headers.add_end_to_end(call.head, prepared.dropped_headers);
  if (call.observer != nullptr) {
    call.observer->on_attempt(server.url, prepared.stage, prepared.reason, headers);
  }
  const std::optional<Splice> body = std::exchange(prepared.body, std::nullopt);
  const std::vector<std::string_view> pieces =
      body ? body->pieces() : std::vector<std::string_view>();
  std::string target(server.base_path);
  target += body ? forwarding.route.path : call.head.path;
  if (!body && !call.head.query.empty()) target.append("?").append(call.head.query);
  co_return co_await server.upstream->send(
      {.method = body ? forwarding.route.method : call.head.method,
       .target = target,
       .headers = headers,
       .body = pieces,
       .connect_timeout = server.connect_timeout,
       .head_deadline = deadline_after(now, server.reply_timeout),
       .cancellation = &call.cancellation});
}

// Passes one reply to the client, and ends its attempt.
class Relay {
 public:
  Relay(Forwarding& forwarding, const Destination& server, Attempt& attempt, http::Reply& reply)
      : forwarding_(forwarding), server_(server), attempt_(attempt), reply_(reply) {}

  // Gives whether anything has reached the client.
  Task<bool> run() {
    // The head goes out with the first bytes of the body, unless those may be long in coming.
    if (is_open_ended() && !server_.owes_json && !reply_.done() && !reply_.has_unread_bytes()) {
      start_reply();
      if (!co_await out_.write({})) co_return true;
    }
    BodyCheck check(attempt_, reply_.head(), forwarding_.route);
    for (TimePoint now = Clock::now();; now = Clock::now()) {
      auto piece = co_await reply_.read(deadline_after(now, server_.silence_timeout),
                                        &forwarding_.call.cancellation);
      if (piece && check.begins_badly(*piece)) {
        piece = http::fail_with(http::Fault::malformed,
                                "its body is not the JSON that it is labelled as");
      }
      if (!piece) co_return co_await break_off(piece.error());
      attempt_.on_body(*piece, Clock::now());
      note_response_id();
      if (!has_started_) start_reply();
      if (reply_.done() && check.ended_mid_event()) {
        co_await out_.write(*piece);
        co_return co_await break_off(
            {http::Fault::disconnected, "the stream ended within an event"});
      }
      if (reply_.done()) {
        // Before the last write, so that the client's next request finds the engine free.
        attempt_.end();
        co_await out_.finish(*piece);
        co_return true;
      }
      if (!co_await out_.write(*piece)) co_return true;
    }
  }

 private:
  bool is_open_ended() const { return !reply_.head().content_length; }

  void start_reply() {
    has_started_ = true;
    if (forwarding_.on_commit) forwarding_.on_commit();
    const http::ResponseHead& head = reply_.head();
    http::Headers headers;
    headers.add_end_to_end(head, kReplacedHeaders);
    for (std::string_view name : server_.hidden_headers) headers.remove(name);
    if (!head.find("content-type")) headers.add("Content-Type", "text/event-stream");
    headers.add("X-Request-Id", forwarding_.call.id).add("X-Warmroute-Engine", server_.id);
    out_.start_reply(head.status, headers, head.content_length);
  }

  // Before the client can see the id, since its next request may name it.
  void note_response_id() {
    const ReplyScanner* scanner = attempt_.scanner();
    if (!awaits_response_id_ || scanner == nullptr || scanner->response_id().empty()) return;
    awaits_response_id_ = false;
    forwarding_.response_owners.remember(scanner->response_id(), server_.id);
  }

  // The client can tell: it gets an error event, or a reply that is never terminated.
  Task<bool> break_off(http::Error error) {
    attempt_.end(error);
    if (!has_started_) co_return false;
    if (error.fault != http::Fault::cancelled) {
      log::warning("The reply to request {} broke off: {}", forwarding_.call.id, error.cause);
    }
    const ReplyScanner* scanner = attempt_.scanner();
    if (forwarding_.reports_breaks && is_open_ended() && scanner && scanner->between_events()) {
      co_await out_.write(stream_error_event(forwarding_.route.api,
                                             "The answer is incomplete: " + error.cause + "."));
    }
    co_return true;
  }

  Forwarding& forwarding_;
  const Destination& server_;
  Attempt& attempt_;
  http::Reply& reply_;
  http::ReplyWriter& out_ = forwarding_.out;
  bool has_started_ = false;
  bool awaits_response_id_ =
      forwarding_.route.api == Api::responses && server_.hidden_headers.empty();
};

}  // namespace

Task<Outcome> forward(Forwarding& forwarding, Prepared prepared) {
  const Call& call = forwarding.call;
  const Destination server = destination_of(forwarding, prepared);
  const TimePoint now = Clock::now();
  log_routing(call, prepared.session, server.url, now);
  Attempt attempt(call, std::move(prepared.leg), server.traffic, forwarding.model_traffic, now);
  auto reply = co_await send(forwarding, server, prepared, now);
  if (!reply) co_return std::move(attempt.end(std::move(reply.error())));

  const http::ResponseHead& head = reply->head();
  attempt.on_head(head);
  if (server.owes_json &&
      !starts_with_ignoring_case(head.find("content-type").value_or(""), "application/json")) {
    co_return std::move(attempt.end(
        http::Error{http::Fault::malformed,
                    fmt::format("its reply, with status {}, is not JSON", head.status)}));
  }
  if (prepared.stage == Stage::prefill || (prepared.stage == Stage::decode && head.status >= 400)) {
    auto body = co_await reply->read_start(
        head.status >= 400 ? kMaxErrorReplyBytes : kMaxPrefillReplyBytes,
        deadline_after(Clock::now(), server.silence_timeout), &call.cancellation);
    if (!body) co_return std::move(attempt.end(std::move(body.error())));
    attempt.on_body(*body, Clock::now());
    forwarding.held_body = std::move(*body);
    co_return std::move(attempt.end());
  }
  const bool relayed = co_await Relay(forwarding, server, attempt, *reply).run();
  // An attempt that is still open has lost its client.
  Outcome& outcome = attempt.end(http::Error{http::Fault::cancelled});
  outcome.relayed = relayed;
  co_return std::move(outcome);
}

}  // namespace warmroute
