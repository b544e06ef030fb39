#pragma once

#include <memory>
#include <string>

#include "app/demo/sickness.h"
#include "lib/http/client.h"
#include "simulation/server/engine.h"

namespace warmroute::demo {

// A modelled engine that can be made sick, or killed and revived at the same address with an empty
// cache. It belongs to one loop.
class MortalEngine {
 public:
  static Result<std::unique_ptr<MortalEngine>> open();

  Task<> run(http::Client& client, Cancellation& stop);

  bool is_alive() const { return is_alive_; }
  // Either way it is no longer sick.
  void set_alive(bool alive);
  Sickness sickness() const { return sickness_; }
  void set_sickness(Sickness sickness);

  const std::string& url() const { return url_; }
  const std::string& events_endpoint() const { return events_endpoint_; }

 private:
  MortalEngine(std::unique_ptr<sim::Engine> engine, sim::EngineSettings settings);
  // Passes each change of sickness on to the engine.
  Task<> live_until_killed(http::Client& client, Cancellation& stop);
  Task<> send_faults(http::Client& client, std::string_view method, std::string_view body,
                     Cancellation& stop);

  std::unique_ptr<sim::Engine> engine_;  // null while dead
  sim::EngineSettings settings_;
  const std::string url_;
  const std::string events_endpoint_;
  bool is_alive_ = true;
  Sickness sickness_ = Sickness::none;
  Wakeup changed_;
};

}  // namespace warmroute::demo
