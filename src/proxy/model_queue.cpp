#include "proxy/model_queue.h"

#include "proxy/routing_table.h"

namespace warmroute {
namespace {

constexpr double kWaitBounds[] = {0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120};

}  // namespace

ModelQueue::ModelQueue() : wait_s(kWaitBounds) {}

ModelQueue::Held::Held(ModelQueue& queue, size_t body_bytes)
    : queue_(queue), body_bytes_(body_bytes) {
  ++queue_.requests;
  queue_.bytes += body_bytes_;
}

ModelQueue::Held::~Held() {
  --queue_.requests;
  queue_.bytes -= body_bytes_;
}

void write_queue_metrics(const RoutingTable& table, MetricsWriter& out) {
  std::vector<std::pair<std::string_view, const ModelQueue*>> queues;
  for (const auto& [name, target] : table.targets) {
    if (target.queue) queues.emplace_back(name, target.queue.get());
  }
  // Autoscalers add this to the engines' own series, which they select by the pods' `model` label.
  out.gauge("vllm:num_requests_waiting", "Requests held in the router's own queue.");
  for (const auto& [name, queue] : queues) {
    // KEDA refuses a query with two results, and production-stack's default query has no `sum`.
    if (!table.may_hold_requests && queue->requests == 0) continue;
    const std::string& label = table.find(name)->model->model.label;
    const bool has_label = !label.empty() && label != kLabelOfUnlabelled;
    out.sample({{"server", "router"}, {"model_name", name}, {"model", has_label ? label : name}},
               static_cast<double>(queue->requests));
  }
  out.gauge("warmroute_queue_bytes", "The bodies of the requests held in the router's queue.");
  for (const auto& [name, queue] : queues) {
    out.sample({{"model", name}}, static_cast<double>(queue->bytes));
  }
  out.histogram("warmroute_queue_wait_seconds",
                "How long the held requests that were sent waited.");
  for (const auto& [name, queue] : queues) out.sample({{"model", name}}, queue->wait_s);
  out.counter("warmroute_queue_dropped_total", "Requests that left the queue without being sent.");
  for (const auto& [name, queue] : queues) {
    out.sample({{"model", name}, {"reason", "full"}}, queue->full);
    out.sample({{"model", name}, {"reason", "timed_out"}}, queue->timed_out);
    out.sample({{"model", name}, {"reason", "client_left"}}, queue->abandoned);
    if (queue->fell_back.value() > 0)
      out.sample({{"model", name}, {"reason", "fell_back"}}, queue->fell_back);
  }
}

void write_timing_metrics(const RoutingTable& table, MetricsWriter& out) {
  std::vector<std::pair<std::string_view, EngineTiming>> timings;
  for (const auto& [name, pool] : table.pools) {
    if (const auto timing = pool->scheduler->timing()) timings.emplace_back(name, *timing);
  }
  for (const TimingMetric& metric : kTimingMetrics) {
    out.gauge(metric.name, metric.help);
    for (const auto& [name, timing] : timings) out.sample({{"model", name}}, timing.*metric.value);
  }
}

}  // namespace warmroute
