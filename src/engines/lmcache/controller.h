#pragma once

#include <string>
#include <vector>

#include "engines/feed_thread.h"
#include "engines/lmcache/registry.h"
#include "engines/settings.h"
#include "lib/telemetry/metrics.h"
#include "lib/zmq/reactor.h"

namespace warmroute::lmcache {

// Any thread may read these.
struct ControllerCounts {
  std::atomic<size_t> workers = 0;
  std::atomic<uint64_t> unattributed = 0;
  Counter malformed;
};

// The sockets of the LMCache controller. Any message is accepted on any of them.
class Controller : public Feed, public zeromq::Pump {
 public:
  Controller(zeromq::Reactor& reactor, KvIndex& index, LmcacheSettings settings,
             ControllerCounts& counts);
  ~Controller() override;

  Result<> bind(const std::string& host);

  bool pump(TimePoint now) override;
  void follow(const SharedSnapshot& snapshot) override { registry_.follow(snapshot); }
  void tick(TimePoint now) override;
  std::vector<FeedStatus> status() const override { return registry_.status(); }

 private:
  Result<zeromq::Socket> listen(zeromq::SocketType type, const std::string& host,
                                std::string_view flag, uint16_t& port);
  void answer(zeromq::Socket& socket, TimePoint now);
  // Gives the reply, if there is one.
  std::optional<std::string> handle(std::string_view payload, bool can_reply, TimePoint now);

  zeromq::Reactor& reactor_;
  LmcacheSettings settings_;  // with the ports that were bound
  ControllerCounts& counts_;
  Registry registry_;
  std::optional<zeromq::Socket> reports_;
  std::vector<zeromq::Socket> requests_;
  std::optional<zeromq::Message> message_;  // the one being handled
  TimePoint check_at_;
};

}  // namespace warmroute::lmcache
