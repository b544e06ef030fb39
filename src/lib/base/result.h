#pragma once

#include <string>
#include <tl/expected.hpp>
#include <utility>

namespace warmroute {

// A value, or why there is none. The plain error is a sentence that names the cause.
template <class T = void, class E = std::string>
using Result = tl::expected<T, E>;

template <class E>
tl::unexpected<E> fail(E error) {
  return tl::unexpected<E>(std::move(error));
}

inline tl::unexpected<std::string> fail(const char* message) { return fail(std::string(message)); }

}  // namespace warmroute
