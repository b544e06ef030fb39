#pragma once

#include <memory>
#include <string>

#include "simulation/server/engine.h"

namespace warmroute::demo {

// A modelled engine that can be killed, and revived at the same address with an empty cache. It
// belongs to one loop.
class MortalEngine {
 public:
  static Result<std::unique_ptr<MortalEngine>> open();

  Task<> run(Cancellation& stop);

  bool is_alive() const { return is_alive_; }
  void set_alive(bool alive);

  const std::string& url() const { return url_; }
  const std::string& events_endpoint() const { return events_endpoint_; }

 private:
  MortalEngine(std::unique_ptr<sim::Engine> engine, sim::EngineSettings settings);
  Task<> wait_until_alive_is(bool alive, Cancellation& stop);

  std::unique_ptr<sim::Engine> engine_;  // null while dead
  sim::EngineSettings settings_;
  const std::string url_;
  const std::string events_endpoint_;
  bool is_alive_ = true;
  Wakeup changed_;
};

}  // namespace warmroute::demo
