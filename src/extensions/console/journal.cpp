#include "extensions/console/journal.h"

#include <algorithm>
#include <vector>

#include "lib/json/json_builder.h"

namespace warmroute::console {

void Journal::add(std::string entry) {
  auto shared = std::make_shared<const std::string>(std::move(entry));
  std::lock_guard lock(mutex_);
  if (entries_.size() == capacity_) entries_.pop_front();
  entries_.push_back(std::move(shared));
  ++last_;
}

// The serving loops take the lock too, so the text is copied outside it.
std::string Journal::json_after(uint64_t number) const {
  std::unique_lock lock(mutex_);
  const uint64_t last = last_;
  const size_t count = std::min<uint64_t>(last - std::min(number, last), entries_.size());
  const std::vector newer(entries_.end() - static_cast<ptrdiff_t>(count), entries_.end());
  lock.unlock();

  JsonArrayBuilder entries;
  for (const auto& entry : newer) entries.push(JsonValue(*entry));
  return JsonObjectBuilder().set("last", last).set("entries", entries).take();
}

}  // namespace warmroute::console
