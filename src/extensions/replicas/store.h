#pragma once

#include <memory>
#include <string>

#include "extensions/replicas/settings.h"
#include "extensions/replicas/store_connection.h"
#include "extensions/replicas/store_url.h"
#include "lib/net/resolver.h"

namespace warmroute::replicas {

// The Redis or Valkey server, and the names that the replicas use in it. For one loop.
class Store {
 public:
  // Blocks while it reads certificates. The error names the flag.
  static Result<std::unique_ptr<Store>> open(const ReplicaSettings& settings);

  // Logs in, selects the database and checks that the server is a primary.
  Task<Result<StoreConnection>> connect(Cancellation& stop);
  // The same, then subscribes to the channel.
  Task<Result<StoreConnection>> subscribe(Cancellation& stop);
  // After a failure. The name may have moved to a new primary, or may list several servers.
  void try_next_address();

  std::string shown_url() const { return url_.shown(); }
  const std::string& prefix() const { return prefix_; }
  const std::string& channel() const { return channel_; }

 private:
  Store() = default;

  StoreUrl url_;
  std::string prefix_;
  std::string channel_;
  std::shared_ptr<const http::TlsContext> tls_;
  http::Resolver resolver_;
  size_t preferred_address_ = 0;
};

}  // namespace warmroute::replicas
