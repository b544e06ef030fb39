#include "lib/base/heap.h"

#ifndef WARMROUTE_SANITIZED
#include <jemalloc/jemalloc.h>

#include <string>

// Pages that stay unused for two seconds go back to the system, also while the router is idle. A
// larger allocation than any usual body goes back as soon as it is freed. Each thread keeps a
// few buffers of a long chat's size.
const char* malloc_conf =  // NOLINT: the allocator looks for this name
    "background_thread:true,max_background_threads:1,dirty_decay_ms:2000,muzzy_decay_ms:0,"
    "oversize_threshold:2097152,tcache_max:131072,tcache_nslots_large:4";
#endif

namespace warmroute {

void return_free_memory() {
#ifndef WARMROUTE_SANITIZED
  const std::string purge_all = "arena." + std::to_string(MALLCTL_ARENAS_ALL) + ".purge";
  mallctl(purge_all.c_str(), nullptr, nullptr, nullptr, 0);
#endif
}

}  // namespace warmroute
