#include "proxy/model_queue.h"

#include "proxy/routing_table.h"

namespace warmroute {
namespace {

constexpr double kWaitBounds[] = {0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120};

}  // namespace

ModelQueue::ModelQueue() : wait_s(kWaitBounds) {}

void write_queue_metrics(const RoutingTable& table, MetricsWriter& out) {
  // Autoscalers add this to the engines' own series, which they select by the pods' `model` label.
  out.gauge("vllm:num_requests_waiting", "Requests held in the router's own queue.");
  for (const auto& [name, route] : table.models) {
    const std::string& label = route.pool->model.label;
    out.sample(
        {{"server", "router"}, {"model_name", name}, {"model", label.empty() ? name : label}},
        static_cast<double>(route.queue->level->requests));
  }
  out.gauge("warmroute_queue_bytes", "The bodies of the requests held in the router's queue.");
  for (const auto& [name, route] : table.models) {
    out.sample({{"model", name}}, static_cast<double>(route.queue->level->bytes));
  }
  out.histogram("warmroute_queue_wait_seconds",
                "How long the held requests that were sent waited.");
  for (const auto& [name, route] : table.models) out.sample({{"model", name}}, route.queue->wait_s);
  out.counter("warmroute_queue_dropped_total", "Requests that left the queue without being sent.");
  for (const auto& [name, route] : table.models) {
    out.sample({{"model", name}, {"reason", "full"}}, route.queue->full);
    out.sample({{"model", name}, {"reason", "timed_out"}}, route.queue->timed_out);
    out.sample({{"model", name}, {"reason", "client_left"}}, route.queue->abandoned);
  }
}

}  // namespace warmroute
