#include "app/config/watcher.h"

#include <utility>

#include "lib/base/file.h"
#include "lib/telemetry/log.h"

namespace warmroute {
namespace {

using namespace std::chrono_literals;

// Reading by path sees a ConfigMap's symlink swap and a network file system's change, both of
// which inotify can miss.
constexpr Duration kPollInterval = 500ms;
// A file that is still being written reads differently after this.
constexpr Duration kSettleTime = 100ms;

}  // namespace

ConfigWatcher::ConfigWatcher(Configuration running, Apply apply)
    : running_(std::move(running)), path_(running_.file_path()), apply_(std::move(apply)) {
  if (!path_.empty()) dynamic_config_ = dynamic_config_json(running_.settings);
}

Task<> ConfigWatcher::run(Cancellation& stop) {
  if (path_.empty()) co_return;
  Reading judged = running_.file_text;
  Reading previous = judged;
  while (!stop.cancelled()) {
    if (!reload_requested_) {
      co_await wakeup_.wait(Clock::now() + (previous == judged ? kPollInterval : kSettleTime),
                            &stop);
    }
    bool requested = std::exchange(reload_requested_, false);
    std::optional<Reading> reading =
        co_await reader_.run([path = path_] { return read_file(path); }, kNever, &stop);
    if (!reading) continue;
    if (requested || (*reading == previous && *reading != judged)) {
      judged = *reading;
      record(judged.and_then([this](const std::string& text) { return adopt(text); }));
    }
    previous = std::move(*reading);
  }
}

void ConfigWatcher::reload_now() {
  if (path_.empty()) log::info("There is no config file to reload");
  reload_requested_ = true;
  wakeup_.notify();
}

Result<> ConfigWatcher::adopt(std::string text) {
  Result<Configuration> next = reload_settings(running_, std::move(text));
  if (!next) return fail(next.error());
  // Apply only real changes. This JSON has every reloadable setting except the webhook's path.
  std::string dynamic_config = dynamic_config_json(next->settings);
  if (dynamic_config != dynamic_config_ ||
      next->settings.callbacks.target != running_.settings.callbacks.target) {
    if (Result<> applied = apply_(next->settings); !applied) return applied;
  }
  for (const std::string& warning : next->warnings) log::warning("{}", warning);
  running_ = std::move(*next);
  std::lock_guard lock(mutex_);
  dynamic_config_ = std::move(dynamic_config);
  return {};
}

void ConfigWatcher::record(const Result<>& outcome) {
  warning_.set(outcome ? std::nullopt : std::optional("config file rejected: " + outcome.error()));
  (outcome ? applied_ : rejected_).add();
  if (outcome) {
    log::info("Reloaded {}", path_);
  } else {
    log::warning("Config file rejected, so the last good one stays: {}", outcome.error());
  }
}

std::optional<std::string> ConfigWatcher::dynamic_config() const {
  if (path_.empty()) return std::nullopt;
  std::lock_guard lock(mutex_);
  return dynamic_config_;
}

void ConfigWatcher::write_metrics(MetricsWriter& out) const {
  if (path_.empty()) return;
  out.counter("warmroute_config_reloads_total", "Reloads of the config file.");
  out.sample({{"result", "success"}}, applied_);
  out.sample({{"result", "failure"}}, rejected_);
  out.gauge("warmroute_config_rejected", "1 while the config file on disk is not the one in force.")
      .sample({}, warning() ? 1.0 : 0.0);
}

}  // namespace warmroute
