#include "extensions/tracing/otel/exporter.h"

#include <fmt/core.h>

#include "extensions/tracing/otel/gzip.h"
#include "extensions/tracing/otel/otlp.h"
#include "lib/base/backoff.h"

namespace warmroute::otel {
namespace {

using namespace std::chrono_literals;

constexpr int kMaxTries = 7;  // over 16 s, unless the collector names the pauses
constexpr Duration kFirstPause = 250ms;

}  // namespace

Exporter::Exporter(const Setup& setup, std::unique_ptr<Transport> transport, WorkerPool& workers)
    : setup_(setup),
      transport_(std::move(transport)),
      workers_(workers),
      outbox_(setup.batching.queue_spans, setup.batching.batch_spans),
      outage_("the collector at " + setup.collector.origin()) {}

void Exporter::add(const spans::Trace& trace, bool serves_tls) {
  const size_t count = 1 + trace.attempts.size();
  if (!outbox_.has_room_for(count) || !outbox_.push(encode_spans(trace, serves_tls))) {
    overflowed_.add(count);
  }
}

Task<> Exporter::run(Cancellation& stop) {
  TaskGroup senders;
  senders.spawn(send_batches(stop, senders.cancellation()));
  co_await spans::flush_when_stopped(senders, stop);
}

Task<> Exporter::send_batches(Cancellation& stop, Cancellation& give_up) {
  while (!give_up.cancelled()) {
    std::vector<spans::Parcel> batch = co_await outbox_.next_batch(setup_.batching.delay, stop);
    if (batch.empty()) co_return;
    size_t count = 0;
    for (const spans::Parcel& parcel : batch) count += parcel.items;
    std::string request = encode_export(setup_.resource, std::exchange(batch, {}));
    const auto response = co_await deliver(std::move(request), count, stop, give_up);
    if (!response) continue;

    const PartialSuccess partial = decode_partial_success(*response);
    const size_t rejected = std::min<size_t>(partial.rejected_spans, count);
    rejected_.add(rejected);
    exported_.add(count - rejected);
    if (rejected == 0) {
      outage_.succeeded();
    } else {
      outage_.failed(
          fmt::format("it rejected {} of {} spans: {}", rejected, count, partial.message));
    }
  }
}

Task<std::optional<std::string>> Exporter::deliver(std::string request, size_t span_count,
                                                   Cancellation& stop, Cancellation& give_up) {
  if (setup_.collector.gzip) {
    auto compress = [plain = std::move(request)] { return gzip(plain); };
    request = (co_await workers_.run(std::move(compress), kNever, &give_up)).value_or("");
  }
  Backoff backoff(kFirstPause, kLongestPause);
  for (int tries = 1; !request.empty(); ++tries) {
    auto response = co_await transport_->send(request, give_up);
    if (response) co_return std::move(*response);
    const ExportFailure& failure = response.error();
    outage_.failed(give_up.cancelled() ? "it did not answer before the router stopped"
                                       : failure.cause);
    if (!failure.may_retry) {
      rejected_.add(span_count);
      co_return std::nullopt;
    }
    if (tries == kMaxTries || stop.cancelled()) break;
    // Stopping cuts the pause short, for one last try.
    const Duration asked = std::min(failure.retry_after.value_or(0s), kLongestPause);
    co_await sleep_for(std::max(asked, backoff.next()), &stop);
  }
  undelivered_.add(span_count);
  co_return std::nullopt;
}

void Exporter::write_metrics(MetricsWriter& out) const {
  out.counter("warmroute_otel_spans_exported_total", "Spans that the collector accepted.")
      .sample({}, exported_);
  out.counter("warmroute_otel_spans_dropped_total", "Sampled spans that were lost.");
  out.sample({{"reason", "queue_full"}}, overflowed_);
  out.sample({{"reason", "undelivered"}}, undelivered_);
  out.sample({{"reason", "rejected"}}, rejected_);
  out.gauge("warmroute_otel_spans_queued", "Spans that wait for an export.")
      .sample({}, static_cast<double>(outbox_.size()));
}

}  // namespace warmroute::otel
