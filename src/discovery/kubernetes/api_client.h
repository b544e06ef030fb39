#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "lib/async/worker_pool.h"
#include "lib/http/client.h"

namespace warmroute::kubernetes {

// Calls the API server from one loop. Credentials are read again after a minute, or when a plugin
// says that they expire, and whenever the server refuses them or cannot be reached.
class ApiClient {
 public:
  ApiClient(http::Client& client, std::string service_account_folder);
  ~ApiClient();

  // `target` is a path and query. Any status but 200 is an error that quotes the server.
  Task<Result<std::string>> get(std::string target, Cancellation& stop);
  Task<Result<std::string>> merge_patch(std::string target, std::string patch, Cancellation& stop);
  Task<Result<http::Reply>> open(std::string target, Duration timeout, Cancellation& stop);

  // The namespace of the router's pod. Empty outside a cluster and before the first call.
  const std::string& own_namespace() const { return credentials_.own_namespace; }

 private:
  struct Credentials {
    std::string server;
    std::string token;
    std::string own_namespace;
    std::shared_ptr<const http::TlsContext> tls;
    TimePoint fresh_until;
  };

  Result<Credentials> load_credentials() const;
  Task<Result<http::Fetch>> prepare(std::string target, Cancellation& stop);
  Task<Result<std::string>> complete(http::Fetch fetch);
  std::string note_failure(const http::Error& error);
  std::string note_refusal(int status, std::string_view body);

  http::Client& client_;
  const std::string service_account_folder_;
  Credentials credentials_;
  std::atomic<bool> closing_ = false;
  WorkerPool loader_{"kube-auth", 1, 8};  // last, since its jobs read the members above
};

}  // namespace warmroute::kubernetes
