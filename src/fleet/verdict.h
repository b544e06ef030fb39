#pragma once

#include <cstdint>

namespace warmroute {

// How one attempt ended. Retries, engine health, the policies and the metrics all go by it.
enum class Verdict : uint8_t {
  inconclusive,  // it says nothing about the engine, as when the router itself ran out of sockets
  success,
  client_fault,  // a 4xx, or the client hung up
  busy,          // a 429 or 503: the engine works, but has no room
  engine_fault,  // another 5xx, an error event, an abort, a reset or a freeze
};

constexpr Verdict verdict_of_status(int status) {
  if (status == 429 || status == 503) return Verdict::busy;
  return status < 400   ? Verdict::success
         : status < 500 ? Verdict::client_fault
                        : Verdict::engine_fault;
}

}  // namespace warmroute
