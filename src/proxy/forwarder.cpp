#include "proxy/forwarder.h"

#include <fmt/core.h>

#include "lib/base/text.h"
#include "lib/base/url.h"
#include "proxy/pick.h"
#include "proxy/routing_log.h"
#include "proxy/socket_relay.h"

namespace warmroute {
namespace {

// These are about the operator's account, or about the provider's host.
constexpr std::string_view kProviderHeaders[] = {
    "set-cookie", "openai-organization", "openai-project", "alt-svc", "strict-transport-security",
    // These six stay unless clients have keys, whose own limits they then describe.
    "x-ratelimit-limit-requests", "x-ratelimit-remaining-requests", "x-ratelimit-reset-requests",
    "x-ratelimit-limit-tokens", "x-ratelimit-remaining-tokens", "x-ratelimit-reset-tokens"};
constexpr size_t kRateLimitHeaders = 6;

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
            .hidden_headers = std::span(kProviderHeaders)
                                  .first(std::size(kProviderHeaders) -
                                         (forwarding.call.key ? 0 : kRateLimitHeaders)),
            .owes_json = !forwarding.streaming && route.api != Api::speech &&
                         route.body != BodyKind::multipart && route.body != BodyKind::websocket &&
                         route.api != Api::other};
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

// Adds what makes a request the handshake of a WebSocket.
void ask_upgrade(const Call& call, const Prepared& prepared, std::string_view model,
                 http::Headers& headers, std::string& target) {
  target.append("?model=").append(percent_encode(model));
  if (prepared.provider) {
    for (std::string_view name : {"Sec-WebSocket-Key", "Sec-WebSocket-Version"}) {
      headers.add(name, call.head.find(name).value_or(""));
    }
  }
  // Compressed frames would hide their usage.
  headers.remove("sec-websocket-extensions")
      .add("Upgrade", "websocket")
      .add("Connection", "Upgrade");
}

Task<http::IoResult<http::Reply>> send(const Forwarding& forwarding, const Destination& server,
                                       Prepared& prepared, TimePoint now,
                                       Cancellation& cancellation) {
  const Call& call = forwarding.call;
  http::Headers headers = take_headers(call, prepared, server.url);
  const std::optional<Splice> body = std::exchange(prepared.body, std::nullopt);
  const std::vector<std::string_view> pieces =
      body ? body->pieces() : std::vector<std::string_view>();
  std::string target(server.base_path);
  target += body ? forwarding.route.path : call.head.path;
  if (!body && !call.head.query.empty()) target.append("?").append(call.head.query);
  const bool is_socket = forwarding.route.body == BodyKind::websocket;
  if (is_socket) ask_upgrade(call, prepared, body->plain_model(), headers, target);
  // An engine's front end answers a handshake at once, however busy the engine is.
  const Duration timeout =
      is_socket && !prepared.provider ? server.connect_timeout : server.reply_timeout;
  // vLLM refuses HEAD, and the client's exchange drops the body.
  const std::string_view method = body                         ? forwarding.route.method
                                  : call.head.method == "HEAD" ? "GET"
                                                               : call.head.method;
  co_return co_await server.upstream->send({.method = method,
                                            .target = target,
                                            .headers = headers,
                                            .body = pieces,
                                            .connect_timeout = server.connect_timeout,
                                            .head_deadline = deadline_after(now, timeout),
                                            .cancellation = &cancellation,
                                            .may_repeat = !prepared.has_side_effects,
                                            .asks_upgrade = is_socket});
}

// A client must not repeat what the router would not, since the server may have acted on it.
void note_side_effects(Forwarding& forwarding, const Prepared& prepared, const Outcome& outcome) {
  if (prepared.has_side_effects && outcome.verdict == Verdict::engine_fault &&
      !outcome.has_fault(http::Fault::unreachable)) {
    forwarding.out.forbid_retry();
  }
}

Task<Outcome> send_and_relay(Forwarding& forwarding, Prepared& prepared,
                             Cancellation& cancellation) {
  const Call& call = forwarding.call;
  const Destination server = destination_of(forwarding, prepared);
  const TimePoint now = Clock::now();
  log_routing(call, prepared.session, server.url, now);
  std::optional<SocketModel> socket_model;
  if (forwarding.route.body == BodyKind::websocket) {
    socket_model = {prepared.body->request().model(), prepared.body->plain_model()};
  }
  // A socket's output keeps the pace of its speaker, which must not count as the model's latency.
  Attempt attempt(call, prepared, server.traffic, socket_model ? nullptr : forwarding.model_traffic,
                  cancellation, now);
  auto reply = co_await send(forwarding, server, prepared, now, cancellation);
  if (!reply) {
    note_side_effects(forwarding, prepared, attempt.end(std::move(reply.error())));
    co_return std::move(attempt.end());
  }

  const http::ResponseHead& head = reply->head();
  attempt.on_head(head);
  if (server.owes_json &&
      !starts_with_ignoring_case(head.find("content-type").value_or(""), "application/json")) {
    co_return std::move(attempt.end(
        http::Error{http::Fault::malformed,
                    fmt::format("its reply, with status {}, is not JSON", head.status)}));
  }
  const RelayOptions options{server.id, server.silence_timeout, server.hidden_headers,
                             prepared.stage};
  const bool relayed =
      co_await (head.status == 101 ? relay_socket(forwarding, attempt, *reply, options,
                                                  std::move(*socket_model), cancellation)
                                   : relay(forwarding, attempt, *reply, options, cancellation));
  // An attempt that is still open has lost its client.
  Outcome& outcome = attempt.end(http::Error{http::Fault::cancelled});
  outcome.relayed = relayed;
  note_side_effects(forwarding, prepared, outcome);
  co_return std::move(outcome);
}

}  // namespace

Task<Outcome> forward(Forwarding& forwarding, Prepared& prepared, Cancellation& cancellation) {
  // A gateway sends one request only, so the router itself sends a prefill.
  const bool is_picked = forwarding.call.gateway != nullptr && prepared.stage != Stage::prefill;
  return (is_picked ? pick : send_and_relay)(forwarding, prepared, cancellation);
}

}  // namespace warmroute
