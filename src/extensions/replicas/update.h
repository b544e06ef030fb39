#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "extensions/access/key_rates.h"
#include "lib/base/result.h"
#include "placement/auto/load_exchange.h"
#include "proxy/response_owners.h"

namespace warmroute::replicas {

// What a replica publishes for the others.
struct Update {
  enum class Occasion : uint8_t { routine, joining, leaving };

  ReplicaId from = 0;
  Occasion occasion = Occasion::routine;
  LoadUpdate load;
  std::vector<ResponseOwners::Entry> owners;
  std::vector<KeyRates::Spending> spent;   // since its last update
  std::vector<KeyRates::Spending> levels;  // what is still to drain, including `spent`

  bool empty() const {
    return occasion == Occasion::routine && load.empty() && owners.empty() && spent.empty() &&
           levels.empty();
  }
};

// MessagePack, with the format's version first. Amounts are rounded.
std::string encode(const Update& update);
Result<Update> decode_update(std::string_view bytes);

}  // namespace warmroute::replicas
