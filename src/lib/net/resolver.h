#pragma once

#include <memory>
#include <string>
#include <vector>

#include "lib/async/task.h"
#include "lib/async/wakeup.h"
#include "lib/net/address.h"
#include "lib/net/error.h"

namespace warmroute::http {

// Looks names up off the loops, once however many wait, and again when an answer has aged. The
// old answer serves meanwhile, and for as long as DNS fails. Shared by all loops.
class Resolver {
 public:
  Resolver();
  ~Resolver();

  Task<IoResult<std::vector<Address>>> resolve(const std::string& host, TimePoint deadline,
                                               Cancellation* cancellation);

  // None of the name's addresses answered, so look it up again soon.
  void doubt(const std::string& host);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace warmroute::http
