#pragma once

#include "extensions/resume/stream.h"
#include "proxy/filter.h"

namespace warmroute {

// Continues a streamed chat or completion on another engine when its own fails. It must be the last
// filter, because it goes straight to the dispatcher.
class Resumer final : public Filter {
 public:
  Resumer(ResumeSettings settings, Dispatcher& dispatcher) : ledger_{settings, dispatcher} {}

  Task<Outcome> handle(const Call& call, Request request, http::ReplyWriter& out,
                       const Rest& rest) override;
  // Any thread.
  void write_metrics(MetricsWriter& out) const;

 private:
  resume::Ledger ledger_;
};

}  // namespace warmroute
