#pragma once

#include <memory>
#include <vector>

#include "base/worker_pool.h"
#include "http/exchange.h"
#include "proxy/call.h"
#include "proxy/forwarder.h"
#include "proxy/screen.h"

namespace warmroute {

// The life of a request up to its forwarding: read, view, screen, resolve the model.
class Proxy {
 public:
  Proxy(Forwarder& forwarder, Traffic& traffic, WorkerPool& workers, size_t max_body_bytes);

  // Before serving begins. Requests pass the screens in the order of these calls.
  void add_screen(Screen& screen);

  // These are for any loop.
  Task<> serve(http::Exchange& exchange, const Route& route, LoopContext& loop);
  Task<> serve_stored_response(http::Exchange& exchange, std::string_view response_id,
                               LoopContext& loop);
  // For a call that already has its request.
  Task<> run(Call& call);

 private:
  Task<Result<Request, ApiError>> view(const http::RequestHead& head, const Route& route,
                                       SharedBytes body);
  Task<> run_from(size_t screen, Call& call);
  Task<> forward(Call& call);

  Forwarder& forwarder_;
  Traffic& traffic_;
  WorkerPool& workers_;
  const size_t max_body_bytes_;
  std::vector<Screen*> screens_;
  std::vector<Screen::Rest> rests_;  // what follows each screen
};

}  // namespace warmroute
