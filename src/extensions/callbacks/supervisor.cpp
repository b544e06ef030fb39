#include "extensions/callbacks/supervisor.h"

#include "lib/base/backoff.h"
#include "lib/base/text.h"

namespace warmroute {

using namespace std::chrono_literals;

Task<> CallbackSupervisor::run(Cancellation& stop) {
  Backoff backoff(500ms, 30s);
  while (!stop.cancelled()) {
    // Restart the last working target first, in case the new one never starts.
    const bool is_down = is_on() && !endpoint();
    Result<> switched;
    if (is_down) switched = co_await switch_to(serving_, stop);
    if (wanted_ != serving_) switched = co_await switch_to(wanted_, stop);
    if (switched) {
      warning_.clear();
      backoff.reset();
    } else if (!stop.cancelled()) {
      report(switched.error());
    }
    if (!switched || wanted_ == serving_) {
      co_await watch_until(switched ? kNever : Clock::now() + backoff.next(), stop);
    }
  }
}

Task<> CallbackSupervisor::watch_until(TimePoint deadline, Cancellation& stop) {
  constexpr Duration kCheckInterval = 100ms;
  if (!adapter_) co_await changed_.wait(deadline, &stop);
  while (adapter_ && Clock::now() < deadline &&
         co_await changed_.wait(Clock::now() + kCheckInterval, &stop) == Woken::timed_out) {
    drop_adapter_if_dead();
  }
}

Task<> CallbackSupervisor::stop_adapter() {
  if (adapter_) co_await adapter_->stop(Clock::now() + settings_.timeout);
}

void CallbackSupervisor::retarget(std::string target) {
  wanted_ = std::move(target);
  changed_.notify();
}

Task<Result<>> CallbackSupervisor::switch_to(std::string target, Cancellation& stop) {
  std::unique_ptr<AdapterProcess> next;
  CallbackEndpoint endpoint{target, settings_.webhook_token};
  if (starts_with_ignoring_case(target, "https://")) {
    // The system's roots, whatever --engine-ca-file says.
    const auto& tls = http::TlsContext::system_roots();
    if (!tls) co_return fail(tls.error());
    endpoint.tls = *tls;
  } else if (!target.empty() && !is_webhook(target)) {
    auto started = co_await AdapterProcess::start(settings_.python, target, logging_, stop);
    if (!started) co_return fail("--callbacks " + target + ": " + started.error());
    next = std::move(*started);
    endpoint = next->endpoint();
    log::info("Callbacks go to the Python handler {}", target);
  }
  if (!target.empty()) endpoint_.set(std::make_shared<CallbackEndpoint>(std::move(endpoint)));
  is_on_.store(!target.empty(), std::memory_order_release);
  if (target.empty()) endpoint_.set(nullptr);
  serving_ = std::move(target);
  co_await stop_adapter();
  adapter_ = std::move(next);
  co_return Result<>();
}

void CallbackSupervisor::drop_adapter_if_dead() {
  if (!adapter_) return;
  const Result<> alive = adapter_->check(std::max<Duration>(3 * settings_.timeout, 2s));
  if (alive) return;
  endpoint_.set(nullptr);
  adapter_.reset();
  restarts_.add();
  report("the callback handler is being restarted: " + alive.error());
}

void CallbackSupervisor::report(const std::string& warning) {
  log::error("Callbacks: {}", warning);
  warning_.set(warning);
}

}  // namespace warmroute
