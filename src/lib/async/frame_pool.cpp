#include "lib/async/frame_pool.h"

#include <array>
#include <new>
#include <utility>

namespace warmroute::frame_pool {
namespace {

constexpr size_t kStepBytes = 64;
constexpr size_t kSizes = 64;
#ifdef WARMROUTE_SANITIZED
// A sanitizer must see every frame freed.
constexpr size_t kKeptPerSize = 0;
#else
constexpr size_t kKeptPerSize = 32;
#endif

struct FreeFrame {
  FreeFrame* next;
};

struct FreeList {
  FreeFrame* first = nullptr;
  size_t length = 0;
};

// Without a destructor, so that using it takes no check that it has been constructed.
constinit thread_local std::array<FreeList, kSizes> free_lists;

struct FreeListOwner {
  ~FreeListOwner() {
    for (FreeList& list : free_lists) {
      while (list.first != nullptr) ::operator delete(std::exchange(list.first, list.first->next));
    }
  }
};

[[gnu::noinline]] void* allocate_new(size_t size) {
  thread_local const FreeListOwner owner;
  return ::operator new((size + 1) * kStepBytes);
}

}  // namespace

void* allocate(size_t bytes) {
  const size_t size = bytes / kStepBytes;
  if (size >= kSizes || free_lists[size].first == nullptr) return allocate_new(size);
  FreeList& list = free_lists[size];
  --list.length;
  return std::exchange(list.first, list.first->next);
}

void release(void* frame, size_t bytes) noexcept {
  const size_t size = bytes / kStepBytes;
  if (size >= kSizes || free_lists[size].length == kKeptPerSize) return ::operator delete(frame);
  FreeList& list = free_lists[size];
  ++list.length;
  list.first = new (frame) FreeFrame{list.first};
}

}  // namespace warmroute::frame_pool
