#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace warmroute::console {

// The latest items of a series, numbered from 0. Its memory is touched only as it fills.
template <class Item>
class Ring {
 public:
  explicit Ring(size_t capacity) : capacity_(capacity) {}

  const Item& push(Item item) {
    const size_t index = end_++ % capacity_;
    if (index < items_.size()) return items_[index] = std::move(item);
    items_.reserve(capacity_);
    return items_.emplace_back(std::move(item));
  }

  uint64_t begin_number() const { return end_ - items_.size(); }
  uint64_t end_number() const { return end_; }
  const Item& operator[](uint64_t number) const { return items_[number % capacity_]; }

 private:
  const size_t capacity_;
  std::vector<Item> items_;
  uint64_t end_ = 0;
};

}  // namespace warmroute::console
