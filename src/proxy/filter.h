#pragma once

#include <functional>

#include "lib/async/task.h"
#include "proxy/call.h"

namespace warmroute {

// A step that every request passes between being read and being placed. A filter that is off is
// not in the list, and costs nothing.
class Filter {
 public:
  // The later filters, then placement, forwarding and the relay of the reply.
  using Rest = std::function<Task<>(Call&)>;

  virtual ~Filter() = default;

  // Any loop. Either answers the call or awaits `rest`. To see the reply, put a writer of your own
  // in `call.out` meanwhile.
  virtual Task<> handle(Call& call, const Rest& rest) = 0;
};

}  // namespace warmroute
