#include "discovery/kubernetes/cluster_access.h"

#include <fmt/core.h>
#include <unistd.h>

#include "discovery/kubernetes/kubeconfig.h"
#include "lib/base/environment.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/url.h"

namespace warmroute::kubernetes {
namespace {

Result<ClusterAccess> read_service_account(const std::string& folder) {
  const std::string host = environment_variable("KUBERNETES_SERVICE_HOST");
  std::optional<int64_t> port = parse_integer(environment_variable("KUBERNETES_SERVICE_PORT"));
  if (host.empty() || !port || *port < 1 || *port > UINT16_MAX) {
    return fail("KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT do not name a server");
  }
  auto token = read_token(folder + "/token");
  if (!token) return fail(token.error());
  auto roots = read_file(folder + "/ca.crt");
  if (!roots) return fail(roots.error());

  ClusterAccess access;
  access.server = "https://" + join_host_port(host, static_cast<uint16_t>(*port));
  access.token = std::move(*token);
  access.tls.trusted_pem = std::move(*roots);
  access.own_namespace = trim(read_file(folder + "/namespace").value_or(""));
  return access;
}

}  // namespace

Result<std::string> read_token(const std::string& path) {
  auto text = read_file(path);
  if (!text) return text;
  if (trim(*text).empty()) return fail(fmt::format("the token file {} is empty", path));
  return std::string(trim(*text));
}

Result<ClusterAccess> read_cluster_access(const std::string& service_account_folder) {
  auto in_cluster = read_service_account(service_account_folder);
  if (in_cluster) return in_cluster;

  const std::string listed =
      environment_variable("KUBECONFIG", environment_variable("HOME") + "/.kube/config");
  std::vector<std::string> existing;
  for (std::string_view item : split(listed, ':')) {
    std::string path(item);
    if (::access(path.c_str(), F_OK) == 0) existing.push_back(std::move(path));
  }
  if (existing.empty()) {
    return fail(fmt::format("there is no kubeconfig at {}, and no service account: {}", listed,
                            in_cluster.error()));
  }
  return read_kubeconfig(existing);
}

}  // namespace warmroute::kubernetes
