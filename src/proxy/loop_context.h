#pragma once

#include <memory>
#include <vector>

#include "lib/async/ticker.h"
#include "lib/http/client.h"
#include "proxy/metrics/traffic.h"
#include "proxy/routing_table.h"

namespace warmroute {

// What one serving loop keeps to itself, so that a request takes no lock to reach it.
class LoopContext {
 public:
  struct EngineLink {
    uint64_t serial = 0;
    std::shared_ptr<http::Upstream> upstream;
    std::shared_ptr<ServerTraffic> traffic;
  };

  LoopContext(http::Client client, const RoutingTables& tables, Traffic& traffic)
      : client_(std::move(client)), tables_(tables), traffic_(traffic) {}

  http::Client& client() { return client_; }
  Ticker& ticker() { return ticker_; }
  // Copy the pointer to keep the table across a wait.
  const std::shared_ptr<const RoutingTable>& routing() { return tables_.latest(); }

  // Valid until the next call.
  const EngineLink& link_to(const Engine& engine) {
    if (engine.slot >= links_.size()) links_.resize(engine.slot + 1);
    EngineLink& link = links_[engine.slot];
    if (link.serial != engine.serial) {
      link = {engine.serial, client_.upstream_at(engine.address), traffic_.of_engine(engine)};
    }
    return link;
  }

 private:
  http::Client client_;
  Ticker ticker_{std::chrono::milliseconds(250)};
  RoutingTables::Reader tables_;
  Traffic& traffic_;
  std::vector<EngineLink> links_;  // by slot
};

}  // namespace warmroute
