#pragma once

#include <string>
#include <vector>

#include "fleet/snapshot.h"
#include "proxy/client_key.h"

// The bodies of /v1/models and /engines.
namespace warmroute {

struct OutsideModel {
  std::string id;
  std::string owned_by;
  int64_t created_unix_s = 0;
};

// With a key, only the models that it may use.
std::string list_models(const Snapshot& fleet, const std::vector<OutsideModel>& outside,
                        const ClientKey* key);
std::string list_engines(const Snapshot& fleet);

}  // namespace warmroute
