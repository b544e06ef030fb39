#pragma once

#include "extensions/resume/stream.h"
#include "proxy/filter.h"

namespace warmroute {

// Continues a streamed chat or completion on another engine when its own fails. It must be the last
// filter, so that the others see one request and one reply.
class Resumer final : public Filter {
 public:
  explicit Resumer(ResumeSettings settings) : ledger_{settings} {}

  Task<> handle(Call& call, const Rest& rest) override;
  // Any thread.
  void write_metrics(MetricsWriter& out) const;

 private:
  resume::Ledger ledger_;
};

}  // namespace warmroute
