#pragma once

#include "proxy/request_record.h"

namespace warmroute::console {

// How a request, or one attempt, ended.
enum class Ending : uint8_t {
  served,
  failed,
  refused,  // with a 4xx; for an attempt, by an engine that had no room
  left,     // the client hung up
};

constexpr std::string_view name_of(Ending ending) {
  constexpr std::string_view kNames[] = {"served", "failed", "refused", "left"};
  return kNames[static_cast<size_t>(ending)];
}

constexpr Ending ending_of(int status, Culprit blame) {
  constexpr int kClientLeft = 499;
  if (status >= 500) return Ending::failed;
  if (status >= 400 && status != kClientLeft) return Ending::refused;
  if (blame == Culprit::engine || blame == Culprit::router) return Ending::failed;
  return status == kClientLeft || blame == Culprit::client ? Ending::left : Ending::served;
}

// A client's mistake is not held against the engine.
constexpr Ending ending_of(Verdict verdict) {
  if (verdict == Verdict::engine_fault) return Ending::failed;
  if (verdict == Verdict::busy) return Ending::refused;
  return verdict == Verdict::success ? Ending::served : Ending::left;
}

constexpr bool went_wrong(Ending ending) {
  return ending == Ending::failed || ending == Ending::refused;
}

}  // namespace warmroute::console
