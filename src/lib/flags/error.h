#pragma once

#include <string>

#include "lib/base/result.h"

namespace warmroute::flags {

// Why the program must not start, and the exit code to stop with.
struct Error {
  int exit_code;
  std::string message;
};

template <class T = void>
using Parsed = Result<T, Error>;

// Input that cannot be read: an unknown flag, a bad choice, a bad number.
inline auto unreadable(std::string message) { return fail(Error{2, std::move(message)}); }
// Input that was read and cannot work: a number out of range, flags that disagree.
inline auto invalid(std::string message) { return fail(Error{1, std::move(message)}); }

}  // namespace warmroute::flags
