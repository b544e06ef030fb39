#pragma once

namespace warmroute {

// Gives the pages that the allocator holds free back to the system at once. It may take a while.
void return_free_memory();

}  // namespace warmroute
