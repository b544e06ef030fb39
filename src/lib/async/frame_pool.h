#pragma once

#include <cstddef>

// Coroutine frames, of which a request makes and frees a dozen. Each thread keeps a bounded number
// of freed ones by size, which is faster than malloc and keeps them in the processor's cache.
namespace warmroute::frame_pool {

void* allocate(size_t bytes);
void release(void* frame, size_t bytes) noexcept;

}  // namespace warmroute::frame_pool
