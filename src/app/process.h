#pragma once

#include <cstddef>

namespace warmroute {

// Lifts the limit on open files, ignores SIGPIPE and tunes the allocator.
void prepare_process();

// The cores that this process may use, within its cgroup's CPU limit.
size_t usable_cores();

}  // namespace warmroute
