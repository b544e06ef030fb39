#include "extensions/resume/resumer.h"

#include "lib/base/url.h"

namespace warmroute {

Task<> Resumer::handle(Call& call, const Rest& rest) {
  const Api api = call.request->route().api;
  const bool is_pinned = !query_parameter(call.head.query, "id").value_or("").empty();
  if (!call.request->streaming() || (api != Api::chat && api != Api::completions) || is_pinned) {
    return rest(call);
  }
  return resume::serve_stream(ledger_, call, rest);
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
