#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/settings.h"
#include "discovery/engine_queries.h"
#include "discovery/static_list.h"

namespace warmroute {

// One line of the report of `warmroute check`.
struct Finding {
  enum class Grade {
    ok,
    warning,  // requests are served, but less well than they could be
    failure,
  };

  Grade grade;
  std::string_view topic;
  std::string text;
};

struct EngineInspection {
  EngineSpec spec;  // has no models if the engine did not answer
  std::vector<Finding> findings;
};

// Makes each call that the router would make to this engine, once.
Task<EngineInspection> inspect_engine(StaticEngine engine, const Settings& settings,
                                      const EngineAccess& access, http::Resolver& resolver);

}  // namespace warmroute
