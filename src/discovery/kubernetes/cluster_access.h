#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lib/base/result.h"
#include "lib/net/tls.h"

namespace warmroute::kubernetes {

// A program that prints credentials, as kubeconfigs for EKS, GKE and AKS name one.
struct ExecPlugin {
  std::string api_version;
  std::vector<std::string> command;      // the program, then its arguments
  std::vector<std::string> environment;  // NAME=value
  bool wants_cluster_info = false;
  std::string install_hint;
};

// Where the API server is, and who we are to it.
struct ClusterAccess {
  std::string server;  // with no trailing slash
  http::TlsSettings tls;
  std::string token;
  std::optional<ExecPlugin> plugin;
  std::string own_namespace;  // empty outside a cluster
};

// Blocks. Reads the pod's service account in a cluster, and otherwise the kubeconfig.
Result<ClusterAccess> read_cluster_access(const std::string& service_account_folder);

// Blocks. The token in a file, which must not be blank.
Result<std::string> read_token(const std::string& path);

}  // namespace warmroute::kubernetes
