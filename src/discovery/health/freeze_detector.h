#pragma once

#include <map>
#include <memory>

#include "engines/engine_queries.h"
#include "lib/async/task_group.h"

namespace warmroute {

// Notices an engine that has stopped working though its connections stay open.
//
// Silence alone proves nothing, since an answer that is not streamed is silent until it is
// complete. So while requests wait and none gets output, this reads the engine's /metrics. The
// engine is frozen if its counters stand still or cannot be read any more. One that has no such
// counters is never called frozen. For the control loop.
class FreezeDetector {
 public:
  static constexpr Duration kPeriod = std::chrono::milliseconds(250);

  explicit FreezeDetector(const EngineAccess& access) : access_(access) {}

  // Call it once every period.
  void look(const Snapshot& fleet, TimePoint now);
  Task<> stop() { return scrapes_.stop(); }

 private:
  struct Watch {
    std::shared_ptr<Engine> engine;
    Duration silence{};  // for which requests have waited since the last sign of progress
    TimePoint not_before = TimePoint::min();  // a long prompt may take until then
    TimePoint next_scrape;
    bool is_scraping = false;
    bool is_asleep = false;
    bool has_counters = false;
    uint32_t failed_scrapes = 0;           // in a row
    std::optional<EngineReport> counters;  // as last read during this silence

    void note_progress(TimePoint now);
  };

  Task<> scrape(std::shared_ptr<Watch> watch);

  const EngineAccess& access_;
  std::map<uint64_t, std::shared_ptr<Watch>> watches_;  // by serial
  TaskGroup scrapes_;
};

}  // namespace warmroute
