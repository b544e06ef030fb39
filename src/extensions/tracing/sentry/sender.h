#pragma once

#include <functional>
#include <string>

#include "extensions/tracing/sentry/dsn.h"
#include "extensions/tracing/sentry/rate_limits.h"
#include "extensions/tracing/spans/delivery.h"
#include "extensions/tracing/spans/outbox.h"
#include "lib/http/curl/client.h"
#include "lib/telemetry/metrics.h"

namespace warmroute::sentry {

// Queues envelopes and posts them, each once. Make it and run it on the control loop.
class Sender {
 public:
  explicit Sender(Dsn dsn);

  // These three are for any thread. The envelope is made only if it can be sent.
  void add(Category category, const std::function<std::string()>& make_envelope);
  void count_repeated_error() { repeated_.add(); }
  void write_metrics(MetricsWriter& out) const;

  Task<> run(Cancellation& stop);

 private:
  // Each category has its own, so that transactions cannot crowd out errors.
  struct Lane {
    const Category category;
    spans::Outbox outbox;
    Counter sent;
    Counter overflowed;
    Counter rate_limited;
    Counter undelivered;
  };

  Task<> send_all(Lane& lane, Cancellation& stop, Cancellation& give_up);
  Task<> post(Lane& lane, std::string envelope, Cancellation& give_up);

  const Dsn dsn_;
  curl::Client client_;
  RateLimits limits_;
  spans::OutageLog outage_;
  Lane errors_;
  Lane transactions_;
  Counter repeated_;
};

}  // namespace warmroute::sentry
