#pragma once

#include <cstddef>

namespace warmroute {

// Lifts the limit on open files and ignores SIGPIPE.
void prepare_process();

// The limit on open files, less those that the router needs for itself.
size_t descriptors_for_connections();

}  // namespace warmroute
