#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "app/config/settings.h"
#include "discovery/static/static_list.h"
#include "engines/engine_queries.h"

namespace warmroute {

// One line of the report of `warmroute check`.
struct Finding {
  enum class Grade {
    ok,
    advice,   // an engine's flag would improve placement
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

// Makes each call that the router would make to this engine, once. `uses_tokens` is about the
// policy.
Task<EngineInspection> inspect_engine(StaticEngine engine, const Settings& settings,
                                      bool uses_tokens, const EngineAccess& access,
                                      http::Resolver& resolver);

}  // namespace warmroute
