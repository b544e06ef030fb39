#pragma once

#include <functional>
#include <optional>

#include "extensions/batches/credentials.h"
#include "extensions/batches/input.h"
#include "extensions/batches/slots.h"
#include "extensions/batches/storage.h"
#include "lib/telemetry/metrics.h"
#include "proxy/proxy.h"

namespace warmroute::batches {

// Takes lines through the router as a client's requests would go, a bounded number at a time, and
// tries again while a failure is not the line's own. For one loop.
class LineSender {
 public:
  struct Parts {
    Proxy& proxy;
    LoopContext& loop;
    Storage& storage;
    const Credentials& credentials;
    KeyFinder find_key;
    Counter& retries;
  };
  using OnDelay = std::function<void(std::string_view reason)>;

  LineSender(Parts parts, size_t concurrency, size_t max_body_bytes_at_once)
      : parts_(std::move(parts)), slots_(concurrency), body_bytes_(max_body_bytes_at_once) {}

  // For the fleet as it is now. The check is for any thread.
  InputReader::ModelCheck known_models() const;

  // Nothing if the cancellation came first.
  Task<std::optional<LineResult>> send(const Batch& batch, const Line& line,
                                       Cancellation& cancellation, OnDelay on_delay);

 private:
  struct Delay {
    std::string reason;
    Duration at_least = Duration::zero();
  };

  Task<Result<LineResult, Delay>> try_once(const Batch& batch, const Line& line,
                                           Cancellation& cancellation, int& tries_left);

  const Parts parts_;
  Slots slots_;
  Slots body_bytes_;
};

}  // namespace warmroute::batches
