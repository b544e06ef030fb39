#pragma once

#include "lib/async/loop.h"

namespace warmroute {

// Runs a coroutine lambda to its end on a new loop.
template <class Body>
void run_on_loop(Body body) {
  Loop loop;
  loop.run(body());
}

}  // namespace warmroute
