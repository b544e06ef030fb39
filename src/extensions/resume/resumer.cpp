#include "extensions/resume/resumer.h"

namespace warmroute {

Task<Outcome> Resumer::handle(const Call& call, Request request, http::ReplyWriter& out,
                              const Rest& rest) {
  const Api api = request.route().api;
  const Target* target = call.target_in(*call.loop.routing());
  if (!call.streaming || (api != Api::chat && api != Api::completions) ||
      !call.pinned_engine.empty() || call.gateway != nullptr ||
      (target != nullptr && target->provider)) {
    return rest(call, std::move(request), out);
  }
  return resume::serve_stream(ledger_, call, std::move(request), out);
}

void Resumer::write_metrics(MetricsWriter& out) const {
  out.counter("warmroute_resume_attempts_total", "Tries to continue a stream on another engine.")
      .sample({}, ledger_.attempts);
  out.counter("warmroute_streams_resumed_total", "Streams that ended whole after an engine failed.")
      .sample({}, ledger_.resumed);
  out.counter("warmroute_streams_lost_total", "Streams that ended in an error, by the obstacle.");
  for (size_t i = 0; i < ledger_.lost.size(); ++i) {
    out.sample({{"reason", resume::kObstacleTexts[i].label}}, ledger_.lost[i]);
  }
  out.gauge("warmroute_resume_kept_bytes", "Memory held so that open streams can be continued.")
      .sample({}, static_cast<double>(ledger_.kept_bytes.load()));
}

}  // namespace warmroute
