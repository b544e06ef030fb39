#include "extensions/replicas/store.h"

#include <fmt/core.h>

#include "lib/base/file.h"
#include "lib/http/dial.h"

namespace warmroute::replicas {
namespace {

Result<std::shared_ptr<const http::TlsContext>> store_tls(const std::string& ca_path) {
  if (ca_path.empty()) return http::TlsContext::system_roots();
  return read_file(ca_path)
      .and_then([](std::string pem) { return http::TlsContext::for_client({std::move(pem)}); })
      .map_error([](const std::string& cause) { return "--state-ca-file: " + cause; });
}

std::vector<StoreCommand> login_commands(const StoreUrl& url) {
  std::vector<StoreCommand> commands;
  if (!url.user.empty()) {
    commands.push_back({"AUTH", url.user, url.password});
  } else if (!url.password.empty()) {
    commands.push_back({"AUTH", url.password});
  }
  if (url.database != 0) commands.push_back({"SELECT", std::to_string(url.database)});
  return commands;
}

}  // namespace

Result<std::unique_ptr<Store>> Store::open(const ReplicaSettings& settings) {
  Result<StoreUrl> url = StoreUrl::parse(settings.state_url);
  if (!url) return fail("--state-url: " + url.error());
  std::unique_ptr<Store> store(new Store);
  if (url->server.tls) {
    auto tls = store_tls(settings.state_ca_path);
    if (!tls) return fail(tls.error());
    store->tls_ = std::move(*tls);
  } else if (!settings.state_ca_path.empty()) {
    return fail("--state-ca-file needs a --state-url that starts with rediss://");
  }
  store->prefix_ = settings.state_prefix;
  // Channels belong to no database, so the name keeps databases apart.
  store->channel_ = fmt::format("{}:bulletins:{}", settings.state_prefix, url->database);
  store->url_ = std::move(*url);
  return store;
}

Task<Result<StoreConnection>> Store::connect(Cancellation& stop) {
  auto dialled = co_await http::dial(resolver_, url_.server, tls_.get(), preferred_address_,
                                     Clock::now() + kStoreTimeout, &stop);
  if (!dialled) co_return fail(dialled.error().cause);
  StoreConnection connection(std::move(*dialled));
  for (const StoreCommand& command : login_commands(url_)) {
    if (auto reply = co_await connection.call(command, stop); !reply) co_return fail(reply.error());
  }
  if (auto primary = co_await connection.check_primary(stop); !primary)
    co_return fail(primary.error());
  co_return std::move(connection);
}

Task<Result<StoreConnection>> Store::subscribe(Cancellation& stop) {
  Result<StoreConnection> connection = co_await connect(stop);
  if (!connection) co_return std::move(connection);
  const StoreCommand command{"SUBSCRIBE", channel_};
  if (auto reply = co_await connection->call(command, stop); !reply) co_return fail(reply.error());
  co_return std::move(connection);
}

void Store::try_next_address() {
  resolver_.invalidate(url_.server.host);
  ++preferred_address_;
}

}  // namespace warmroute::replicas
