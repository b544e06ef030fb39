#pragma once

#include <sys/types.h>

#include <memory>
#include <string>

#include "lib/async/wakeup.h"
#include "lib/base/result.h"
#include "lib/net/descriptor.h"
#include "lib/net/tls.h"
#include "lib/telemetry/log.h"

namespace warmroute {

// Where callbacks are sent.
struct CallbackEndpoint {
  std::string url;
  std::string token;
  std::shared_ptr<const http::TlsContext> tls;
  bool is_supervised = false;  // if it is down, another will take its place
};

// A Python process that serves one handler as a webhook on loopback. It belongs to one loop, and
// ends by itself when the router does.
class AdapterProcess {
 public:
  // Waits until the handler has been imported.
  static Task<Result<std::unique_ptr<AdapterProcess>>> start(std::string python,
                                                             std::string handler,
                                                             log::Settings logging,
                                                             Cancellation& stop);
  AdapterProcess(const AdapterProcess&) = delete;
  AdapterProcess& operator=(const AdapterProcess&) = delete;
  ~AdapterProcess();

  const CallbackEndpoint& endpoint() const { return endpoint_; }

  // Fails if it has exited, or has given no sign of life for `timeout`. It never waits.
  Result<> check(Duration timeout);
  // Lets it finish its callbacks and exit, until the deadline.
  Task<> stop(TimePoint deadline);

 private:
  AdapterProcess(pid_t pid, http::Descriptor channel) : pid_(pid), channel_(std::move(channel)) {}

  Task<Result<std::string>> read_greeting(Cancellation& stop);
  bool has_exited();

  pid_t pid_;  // 0 once it has been reaped
  int exit_status_ = 0;
  http::Descriptor channel_;
  TimePoint last_heartbeat_at_ = Clock::now();
  CallbackEndpoint endpoint_;
};

}  // namespace warmroute
