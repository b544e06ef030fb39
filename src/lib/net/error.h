#pragma once

#include <string>

#include "lib/base/result.h"

namespace warmroute::http {

enum class Fault {
  unreachable,  // no connection was made, so nothing was sent: DNS, refusal, TLS, connect timeout
  exhausted,    // this process has no descriptor or memory to spare; not the peer's fault
  disconnected,
  timed_out,
  malformed,
  too_large,
  cancelled,
};

struct Error {
  Fault fault;
  std::string cause;
};

template <class T = void>
using IoResult = Result<T, Error>;

inline auto fail_with(Fault fault, std::string cause) {
  return fail(Error{fault, std::move(cause)});
}

}  // namespace warmroute::http
