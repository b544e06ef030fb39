#include "discovery/kubernetes/api_client.h"

#include <fmt/core.h>

#include "discovery/kubernetes/cluster_access.h"
#include "discovery/kubernetes/exec_plugin.h"
#include "discovery/kubernetes/objects.h"
#include "lib/base/version.h"

namespace warmroute::kubernetes {
namespace {

using namespace std::chrono_literals;

// The kubelet replaces a token minutes before it expires.
constexpr Duration kFileLifetime = 1min;
constexpr Duration kPluginLifetime = 1h;
constexpr Duration kCallTimeout = 30s;
constexpr size_t kMaxPageBytes = 64 << 20;
constexpr size_t kMaxRefusalBytes = 64 << 10;

}  // namespace

ApiClient::ApiClient(http::Client& client, std::string service_account_folder)
    : client_(client), service_account_folder_(std::move(service_account_folder)) {}

ApiClient::~ApiClient() { closing_ = true; }

Task<Result<std::string>> ApiClient::get(std::string target, Cancellation& stop) {
  auto fetch = co_await prepare(std::move(target), stop);
  if (!fetch) co_return fail(fetch.error());
  co_return co_await complete(std::move(*fetch));
}

Task<Result<std::string>> ApiClient::merge_patch(std::string target, std::string patch,
                                                 Cancellation& stop) {
  auto fetch = co_await prepare(std::move(target), stop);
  if (!fetch) co_return fail(fetch.error());
  fetch->method = "PATCH";
  fetch->headers.add("Content-Type", "application/merge-patch+json");
  fetch->body = std::move(patch);
  co_return co_await complete(std::move(*fetch));
}

Task<Result<http::Reply>> ApiClient::open(std::string target, Duration timeout,
                                          Cancellation& stop) {
  auto fetch = co_await prepare(std::move(target), stop);
  if (!fetch) co_return fail(fetch.error());
  fetch->timeout = timeout;
  auto reply = co_await client_.open(std::move(*fetch));
  if (!reply) co_return fail(note_failure(reply.error()));
  int status = reply->head().status;
  if (status == 200) co_return std::move(*reply);
  const auto body = co_await reply->read_start(kMaxRefusalBytes, Clock::now() + timeout, &stop);
  co_return fail(note_refusal(status, body.value_or("")));
}

Result<ApiClient::Credentials> ApiClient::load_credentials() const {
  auto access = read_cluster_access(service_account_folder_);
  if (!access) return fail(access.error());
  Duration lifetime = kFileLifetime;
  if (access->plugin) {
    auto stated = run_exec_plugin(*access, closing_);
    if (!stated) return fail(stated.error());
    lifetime = stated->value_or(kPluginLifetime) * 9 / 10;
  }
  auto tls = http::TlsContext::for_client(access->tls);
  if (!tls) return fail(tls.error());
  return Credentials{std::move(access->server), std::move(access->token),
                     std::move(access->own_namespace), std::move(*tls), Clock::now() + lifetime};
}

Task<Result<http::Fetch>> ApiClient::prepare(std::string target, Cancellation& stop) {
  if (Clock::now() >= credentials_.fresh_until) {
    auto loaded = co_await loader_.run([this] { return load_credentials(); }, kNever, &stop);
    if (!loaded) co_return fail("reading the credentials was interrupted");
    if (!*loaded) co_return fail(loaded->error());
    credentials_ = std::move(**loaded);
  }
  http::Fetch fetch;
  fetch.url = credentials_.server + target;
  fetch.headers.add_bearer(credentials_.token)
      .add("Accept", "application/json")
      .add("User-Agent", fmt::format("warmroute/{}", version()));
  fetch.timeout = kCallTimeout;
  fetch.max_reply_bytes = kMaxPageBytes;
  fetch.tls = credentials_.tls;
  fetch.cancellation = &stop;
  co_return fetch;
}

Task<Result<std::string>> ApiClient::complete(http::Fetch fetch) {
  auto reply = co_await client_.fetch(std::move(fetch));
  if (!reply) co_return fail(note_failure(reply.error()));
  if (reply->head.status != 200) co_return fail(note_refusal(reply->head.status, reply->body));
  co_return std::move(reply->body);
}

std::string ApiClient::note_failure(const http::Error& error) {
  credentials_.fresh_until = {};  // a certificate may have been replaced
  return fmt::format("no answer from {}: {}", credentials_.server, error.cause);
}

std::string ApiClient::note_refusal(int status, std::string_view body) {
  if (status == 401) credentials_.fresh_until = {};
  return describe_status(status, body);
}

}  // namespace warmroute::kubernetes
