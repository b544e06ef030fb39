#pragma once

#include <chrono>
#include <optional>

#include "fleet/engine.h"

namespace warmroute {
struct Outcome;  // proxy/outcome.h
}

namespace warmroute::replay {

// What goes wrong with one engine during a replay.
struct Fault {
  enum class Kind { none, status_500, status_503, error_event, abort, reset, freeze, slow };

  static constexpr double kSlowdown = 20;

  Kind kind = Kind::none;
  EngineSlot engine = 0;
  Duration from = std::chrono::seconds(60);
  Duration until = std::chrono::seconds(120);

  bool is_on(TimePoint now) const {
    return kind != Kind::none && TimePoint(from) <= now && now < TimePoint(until);
  }
};

// How the proxy judges an attempt that this kind of fault ends. Empty if it ends none.
std::optional<Outcome> failure_of(Fault::Kind kind);

}  // namespace warmroute::replay
