#include "extensions/providers/provider_call.h"

#include <fmt/core.h>

#include "lib/base/text.h"
#include "lib/telemetry/log.h"
#include "protocol/splice.h"
#include "proxy/relay.h"
#include "proxy/routing_log.h"

namespace warmroute {
namespace {

// They are about the operator's account, or about the provider's host.
constexpr std::string_view kPrivateHeaders[] = {
    "set-cookie", "openai-organization", "openai-project", "alt-svc", "strict-transport-security"};

// None of the client's headers go along, so that no key of the client's can.
http::Headers headers_for_provider(const Call& call, const Provider& provider) {
  http::Headers headers = provider.headers;
  if (call.request->route().body == BodyKind::multipart) {
    headers.remove("content-type").add("Content-Type", call.head.find("content-type").value_or(""));
  } else if (!headers.find("content-type")) {
    headers.add("Content-Type", "application/json");
  }
  return headers;
}

Splice body_for_provider(const Request& request, std::string_view model) {
  Splice body(request);
  // Even with no alias: of two models in one body, a provider may not read the one that was
  // allowed.
  body.set_model(model);
  // These are for the semantic cache, and OpenAI refuses a member that it does not know.
  body.erase("skip_cache");
  body.erase("cache_similarity_threshold");
  return body;
}

// Such as the error page of a gateway before the provider.
bool lacks_expected_json(const Request& request, const http::ResponseHead& head) {
  const ApiRoute& route = request.route();
  if (request.streaming() || route.api == Api::speech || route.body == BodyKind::multipart) {
    return false;
  }
  return !starts_with_ignoring_case(head.find("content-type").value_or(""), "application/json");
}

// Fails only if nothing has reached the client.
Task<http::IoResult<>> try_provider(Call& call, const ProviderLink& link, const Request& request) {
  const Provider& provider = link.provider;
  const ApiRoute& route = request.route();
  const TimePoint now = Clock::now();
  log_routing(call, provider.base_url, now);
  Attempt attempt(call, Leg(), link.traffic, now);
  http::Headers headers = headers_for_provider(call, provider);
  if (call.observer != nullptr) call.observer->on_attempt(provider.base_url, headers);

  const Splice body = body_for_provider(request, call.model);
  const std::vector<std::string_view> pieces = body.pieces();
  const std::string target = provider.base_path + std::string(route.path);
  const auto upstream = call.loop.client().shared_upstream(provider.origin, link.tls);
  auto reply = co_await upstream->send({.method = route.method,
                                        .target = target,
                                        .headers = headers,
                                        .body = pieces,
                                        .head_deadline = now + provider.timeout,
                                        .cancellation = &call.cancellation});
  if (!reply) {
    attempt.end(reply.error().fault);
    co_return fail(std::move(reply.error()));
  }
  attempt.on_head(reply->head());
  if (lacks_expected_json(request, reply->head())) {
    attempt.end(http::Fault::malformed);
    co_return http::fail_with(
        http::Fault::malformed,
        fmt::format("its reply, with status {}, is not JSON", reply->head().status));
  }
  co_return co_await relay(call, attempt, *reply,
                           {.route = route,
                            .server_id = provider.name,
                            .silence_limit = provider.timeout,
                            .hidden_headers = kPrivateHeaders,
                            .head_waits_for_body = !request.streaming()});
}

}  // namespace

Task<> call_provider(Call& call, const ProviderLink& link) {
  const Provider& provider = link.provider;
  const Request request = *call.request;
  for (int64_t retries = 0;; ++retries) {
    call.broken_by.reset();
    http::IoResult<> tried = co_await try_provider(call, link, request);
    if (tried) co_return;
    const bool cancelled = tried.error().fault == http::Fault::cancelled;
    if (!cancelled) {
      log::warning("Request {} failed on provider {}: {}", call.id, provider.name,
                   tried.error().cause);
    }
    if (cancelled || retries >= provider.max_retries) {
      co_return co_await refuse(
          call, detail_error(502, fmt::format("External provider '{}' request failed: {}",
                                              provider.name, tried.error().cause)));
    }
  }
}

}  // namespace warmroute
