#pragma once

#include <cstddef>

namespace warmroute {

// Lifts the limit on open files, ignores SIGPIPE and tunes the allocator.
void prepare_process();

// Each client may need a second descriptor, for its engine.
size_t connections_that_fit();

// The cores that this process may use, within its cgroup's CPU limit.
size_t usable_cores();

}  // namespace warmroute
