#pragma once

#include <optional>
#include <string_view>
#include <type_traits>

#include "extensions/pii/types.h"
#include "lib/async/worker_pool.h"
#include "proxy/call.h"
#include "server/extension.h"

namespace warmroute::pii {

// Why a request could not be checked.
enum class Failure { overloaded, unreachable, timed_out, bad_status, bad_reply };
inline constexpr std::string_view kFailureNames[] = {"overloaded", "unreachable", "timed_out",
                                                     "bad_status", "bad_reply"};

constexpr std::string_view name_of(Failure failure) {
  return kFailureNames[static_cast<size_t>(failure)];
}

// Its filter passes on the calls of prepare(), run() and warning().
class Analyzer : public Extension {
 public:
  // Any loop. If the call is cancelled it gives up, and the result means nothing.
  virtual Task<Result<Findings, Failure>> analyze(const Call& call, const Request& request) = 0;
};

// Runs a step of reading the call's body: here if the body is small, else on a worker. Gives
// nothing if the workers' queue is full.
template <class Step>
Task<std::optional<std::invoke_result_t<Step&>>> run_step(const Request& request,
                                                          WorkerPool& workers, Step step) {
  // A larger body would hold up the loop's other requests for more than about 100 µs.
  constexpr size_t kMaxBytesOnLoop = 16 << 10;
  if (request.body().size() <= kMaxBytesOnLoop) co_return step();
  co_return co_await workers.run(std::move(step));
}

}  // namespace warmroute::pii
