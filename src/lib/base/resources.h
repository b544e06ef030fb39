#pragma once

#include <cstddef>

// What this process may use of the machine. These read files of /proc and /sys.
namespace warmroute {

// Within its cgroup's CPU limit.
size_t usable_cores();

// 0 if no cgroup limits it.
size_t cgroup_memory_limit();

size_t resident_bytes();

}  // namespace warmroute
