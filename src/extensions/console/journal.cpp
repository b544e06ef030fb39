#include "extensions/console/journal.h"

#include <algorithm>

#include "lib/json/json_builder.h"

namespace warmroute::console {

void Journal::add(Entry entry) {
  entry.json.shrink_to_fit();
  auto shared = std::make_shared<const Entry>(std::move(entry));
  std::lock_guard lock(mutex_);
  bytes_ += shared->json.size();
  entries_.push_back(std::move(shared));
  ++last_;
  while (entries_.size() > capacity_ || bytes_ > max_bytes_) {
    bytes_ -= entries_.front()->json.size();
    entries_.pop_front();
  }
}

Journal::Entries Journal::entries() const {
  std::lock_guard lock(mutex_);
  return {entries_.begin(), entries_.end()};
}

// The serving loops take the lock too, so the text is copied outside it.
std::string Journal::json_after(uint64_t number, size_t most) const {
  std::unique_lock lock(mutex_);
  const uint64_t last = last_;
  const size_t count = std::min<uint64_t>({last - std::min(number, last), entries_.size(), most});
  const Entries newer(entries_.end() - static_cast<ptrdiff_t>(count), entries_.end());
  lock.unlock();

  JsonArrayBuilder entries;
  for (const auto& entry : newer) entries.push(JsonValue(entry->json));
  return JsonObjectBuilder().set("last", last).set("entries", entries).take();
}

}  // namespace warmroute::console
