#pragma once

#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>
#include <span>
#include <string_view>
#include <utility>

namespace warmroute {

// A growing buffer that is never zeroed, and keeps kPadding readable bytes past its end for
// parsers that read whole vectors.
class Bytes {
 public:
  static constexpr size_t kPadding = 64;

  Bytes() = default;
  explicit Bytes(std::string_view text) { append(text); }
  Bytes(Bytes&& other) noexcept { *this = std::move(other); }
  Bytes& operator=(Bytes&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
    return *this;
  }
  ~Bytes() { std::free(data_); }

  std::string_view view() const { return {data_, size_}; }
  size_t size() const { return size_; }

  void reserve(size_t capacity) {
    if (capacity <= capacity_ && data_ != nullptr) return;
    void* grown = std::realloc(data_, capacity + kPadding);
    if (grown == nullptr) throw std::bad_alloc();
    data_ = static_cast<char*>(grown);
    capacity_ = capacity;
  }

  // The reserved room, to fill and then commit().
  std::span<char> spare() { return {data_ + size_, capacity_ - size_}; }
  void commit(size_t count) { size_ += count; }

  void append(std::string_view text) {
    if (text.empty()) return;
    if (text.size() > capacity_ - size_)
      reserve(size_ + (text.size() > size_ ? text.size() : size_));
    std::memcpy(data_ + size_, text.data(), text.size());
    size_ += text.size();
  }

 private:
  char* data_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

// A request's body. Shared, because a worker may still read it after the request has moved on.
using SharedBytes = std::shared_ptr<const Bytes>;

}  // namespace warmroute
