#pragma once

#include <memory>
#include <string>
#include <vector>

#include "lib/async/task.h"
#include "lib/async/wakeup.h"
#include "lib/net/address.h"
#include "lib/net/error.h"

namespace warmroute::http {

// A DNS cache that all loops share. Lookups run on worker threads, one for each name at a time. An
// expired answer is used until a new one comes, and for as long as DNS fails.
class Resolver {
 public:
  Resolver();
  ~Resolver();

  Task<IoResult<std::vector<Address>>> resolve(const std::string& host, TimePoint deadline,
                                               Cancellation* cancellation);

  // Has the name looked up again within a second, for when its addresses have stopped working.
  void invalidate(const std::string& host);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace warmroute::http
