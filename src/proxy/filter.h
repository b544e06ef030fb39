#pragma once

#include <functional>

#include "lib/async/task.h"
#include "proxy/call.h"

namespace warmroute {

// A step that every request passes between being read and being dispatched. A filter that is off
// is not in the list, and costs nothing.
class Filter {
 public:
  // The later filters, then the dispatcher. Move the request in, unless it is needed afterwards.
  using Rest = std::function<Task<Outcome>(const Call&, Request, http::ReplyWriter&)>;

  virtual ~Filter() = default;

  // Any loop. Either answers the call or awaits `rest`. To see the reply, give `rest` a writer of
  // your own.
  virtual Task<Outcome> handle(const Call& call, Request request, http::ReplyWriter& out,
                               const Rest& rest) = 0;
};

}  // namespace warmroute
