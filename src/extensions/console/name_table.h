#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include "lib/base/string_map.h"

namespace warmroute::console {

// A counted reference to a text in a NameTable. The count is not atomic, so a name is copied and
// destroyed only under the lock that guards its table.
class Name {
 public:
  using Entry = StringMap<uint32_t>::value_type;

  Name() = default;
  explicit Name(Entry* entry) : entry_(entry) {
    if (entry_ != nullptr) ++entry_->second;
  }
  Name(const Name& other) : Name(other.entry_) {}
  Name(Name&& other) noexcept : entry_(std::exchange(other.entry_, nullptr)) {}
  Name& operator=(Name other) noexcept {
    std::swap(entry_, other.entry_);
    return *this;
  }
  ~Name() {
    if (entry_ != nullptr) --entry_->second;
  }

  std::string_view text() const { return entry_ != nullptr ? entry_->first : std::string_view(); }

 private:
  Entry* entry_ = nullptr;
};

// One copy of each text that many requests share. It must outlive its names.
class NameTable {
 public:
  static constexpr std::string_view kNotKept = "(not kept)";

  explicit NameTable(size_t capacity) : capacity_(capacity) {}

  // Gives kNotKept for a new text while the table is full of texts that are in use.
  Name intern(std::string_view text);

 private:
  const size_t capacity_;
  StringMap<uint32_t> uses_;
  Name::Entry not_kept_{kNotKept, 0};
  size_t misses_until_sweep_ = 0;
};

}  // namespace warmroute::console
