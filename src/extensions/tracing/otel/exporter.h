#pragma once

#include <memory>

#include "extensions/tracing/otel/setup.h"
#include "extensions/tracing/otel/transport.h"
#include "extensions/tracing/spans/delivery.h"
#include "extensions/tracing/spans/outbox.h"
#include "extensions/tracing/spans/trace.h"
#include "lib/async/worker_pool.h"
#include "lib/telemetry/metrics.h"

namespace warmroute::otel {

// Queues spans and sends them in batches. Make it and run it on the control loop.
class Exporter {
 public:
  // `setup` must outlive it.
  Exporter(const Setup& setup, std::unique_ptr<Transport> transport, WorkerPool& workers);

  // These two are for any thread.
  void add(const spans::Trace& trace, bool serves_tls);
  void write_metrics(MetricsWriter& out) const;

  Task<> run(Cancellation& stop);

 private:
  Task<> send_batches(Cancellation& stop, Cancellation& give_up);
  // Gives the response, or nothing once the spans have been counted as dropped.
  Task<std::optional<std::string>> deliver(std::string request, size_t span_count,
                                           Cancellation& stop, Cancellation& give_up);

  const Setup& setup_;
  const std::unique_ptr<Transport> transport_;
  WorkerPool& workers_;
  spans::Outbox outbox_;
  spans::OutageLog outage_;

  Counter exported_;
  Counter overflowed_;
  Counter undelivered_;
  Counter rejected_;
};

}  // namespace warmroute::otel
