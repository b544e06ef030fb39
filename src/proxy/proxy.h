#pragma once

#include <memory>
#include <vector>

#include "lib/async/worker_pool.h"
#include "lib/base/string_map.h"
#include "lib/http/exchange.h"
#include "proxy/call.h"
#include "proxy/filter.h"
#include "proxy/forwarder.h"
#include "proxy/incoming.h"

namespace warmroute {

// The life of a request up to its forwarding: read, view, filter, resolve the model.
class Proxy {
 public:
  Proxy(Forwarder& forwarder, Traffic& traffic, WorkerPool& workers,
        const http::ServerLimits& limits);

  // Before serving begins. Requests pass the filters in the order of these calls.
  void add_filter(Filter& filter);
  // Adds the one filter that also sees the calls without a `request`: those whose body is refused,
  // and those for a stored response.
  void set_witness(Filter& filter);
  // For a model outside the fleet. It applies after the fleet's aliases, and before every filter.
  void add_outside_alias(std::string alias, std::string model);

  // These are for any loop.
  Task<> serve(Incoming incoming, const ApiRoute& route);
  // The path's parameter is the response's id.
  Task<> serve_stored_response(Incoming incoming);
  // For a call that already has its request.
  Task<> run(Call& call);

 private:
  Task<> refuse_body(Call& call, ApiError error);
  Task<> past_witness(Call& call, const Filter::Rest& rest);
  Task<> run_from(size_t filter, Call& call);
  Task<> forward(Call& call);

  Forwarder& forwarder_;
  Traffic& traffic_;
  WorkerPool& workers_;
  const http::ServerLimits limits_;
  std::vector<Filter*> filters_;
  std::vector<Filter::Rest> rests_;  // what follows each filter
  Filter* witness_ = nullptr;
  StringMap<std::string> outside_aliases_;
};

}  // namespace warmroute
