#include "extensions/tracing/spans/delivery.h"

#include <utility>

#include "lib/telemetry/log.h"

namespace warmroute::spans {

Task<> flush_when_stopped(TaskGroup& senders, Cancellation& stop) {
  constexpr Duration kFlushLimit = std::chrono::seconds(2);
  co_await sleep_until(kNever, &stop);
  co_await senders.join(Clock::now() + kFlushLimit);
  co_await senders.stop();
}

void OutageLog::failed(std::string_view cause) {
  constexpr size_t kMaxShownBytes = 512;
  if (!warning_.is_due()) return;
  has_warned_ = true;
  log::warning("Cannot send to {}: {}", destination_, cause.substr(0, kMaxShownBytes));
}

void OutageLog::succeeded() {
  if (std::exchange(has_warned_, false)) log::info("Sending to {} works again", destination_);
}

}  // namespace warmroute::spans
