#pragma once

#include <memory>
#include <optional>
#include <string>

#include "extensions/callbacks/adapter_process.h"
#include "extensions/callbacks/settings.h"
#include "lib/async/published.h"
#include "lib/base/health_warning.h"
#include "lib/telemetry/metrics.h"

namespace warmroute {

// Keeps an endpoint behind --callbacks: a webhook as it is, or an adapter, which it restarts. When
// the target changes, the old one serves until the new one is ready. It belongs to the control
// loop.
class CallbackSupervisor {
 public:
  CallbackSupervisor(const CallbackSettings& settings, log::Settings logging)
      : settings_(settings), logging_(logging), wanted_(settings.target) {}

  Task<Result<>> start(Cancellation& stop) { return switch_to(wanted_, stop); }
  Task<> run(Cancellation& stop);
  // After `run`.
  Task<> stop_adapter();
  void retarget(std::string target);

  // These are for any thread. While an adapter restarts, callbacks are on and have no endpoint.
  bool is_on() const { return is_on_.load(std::memory_order_acquire); }
  std::shared_ptr<const CallbackEndpoint> endpoint() const { return endpoint_.get(); }
  std::optional<std::string> warning() const { return warning_.get(); }
  const Counter& restarts() const { return restarts_; }

 private:
  Task<Result<>> switch_to(std::string target, Cancellation& stop);
  // Ends early when the target changes or the adapter dies.
  Task<> watch_until(TimePoint deadline, Cancellation& stop);
  void drop_adapter_if_dead();
  void report(const std::string& warning);

  const CallbackSettings& settings_;
  const log::Settings logging_;
  std::string wanted_;
  std::string serving_;
  std::unique_ptr<AdapterProcess> adapter_;
  Wakeup changed_;
  std::atomic<bool> is_on_ = false;
  Published<CallbackEndpoint> endpoint_;
  HealthWarning warning_;
  Counter restarts_;
};

}  // namespace warmroute
