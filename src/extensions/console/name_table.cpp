#include "extensions/console/name_table.h"

namespace warmroute::console {

Name NameTable::intern(std::string_view text) {
  if (text.empty()) return {};
  if (const auto found = uses_.find(text); found != uses_.end()) return Name(&*found);
  if (misses_until_sweep_ > 0) --misses_until_sweep_;
  // A sweep reads the whole table, so its cost is spread over many new texts.
  if (uses_.size() == capacity_ && misses_until_sweep_ == 0) {
    std::erase_if(uses_, [](const Name::Entry& entry) { return entry.second == 0; });
    misses_until_sweep_ = capacity_ / 8;
  }
  return Name(uses_.size() == capacity_ ? &not_kept_ : &*uses_.emplace(text, 0).first);
}

}  // namespace warmroute::console
