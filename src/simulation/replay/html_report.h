#pragma once

#include <span>
#include <string>
#include <string_view>

#include "simulation/replay/summary.h"

namespace warmroute::replay {

// What was replayed, and how.
struct ReportSubject {
  std::string_view title;
  std::string_view command;
  EngineProfile profile;
  Yardstick yardstick;
  double goal_share = 0;
};

// A page that needs no other file and no script.
std::string html_report(const ReportSubject& subject, std::span<const PolicyRun> runs);

}  // namespace warmroute::replay
