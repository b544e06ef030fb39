#pragma once

#include <string>
#include <vector>

#include "discovery/kubernetes/cluster_access.h"

namespace warmroute::kubernetes {

// Blocks. Reads the current context. As in kubectl, the first file to define a name wins, and a
// relative path starts from the folder of the file that holds it.
Result<ClusterAccess> read_kubeconfig(const std::vector<std::string>& paths);

}  // namespace warmroute::kubernetes
