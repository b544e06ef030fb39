#include "engines/lmcache/worker.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

namespace warmroute::lmcache {
namespace {

constexpr size_t kMostLocations = 8;
// Lookups wait while the index takes keys.
constexpr size_t kKeysAtOnce = 256;

}  // namespace

struct WorkerChunks::Location {
  std::string name;
  absl::flat_hash_set<uint64_t> keys;
};

WorkerChunks::WorkerChunks(KvIndex& index, size_t& total) : index_(index), total_(total) {}

WorkerChunks::~WorkerChunks() {
  link(nullptr);
  for (const Location& location : locations_) total_ -= location.keys.size();
}

void WorkerChunks::publish(std::span<const uint64_t> keys, bool admits) const {
  while (engine_ && !keys.empty()) {
    auto some = keys.first(std::min(keys.size(), kKeysAtOnce));
    admits ? index_.admit_chunks(*engine_, some) : index_.evict_chunks(*engine_, some);
    keys = keys.subspan(some.size());
  }
}

void WorkerChunks::publish(const Location& location, bool admits) const {
  if (engine_) publish(std::vector<uint64_t>(location.keys.begin(), location.keys.end()), admits);
}

void WorkerChunks::link(std::shared_ptr<Engine> engine) {
  if (engine == engine_) return;
  for (const Location& location : locations_) publish(location, false);
  if (engine_) index_.forget_estimates(*engine_);
  engine_ = std::move(engine);
  for (const Location& location : locations_) publish(location, true);
}

void WorkerChunks::apply(const std::string& location,
                         std::span<const Message::Operation> operations) {
  auto found = std::ranges::find(locations_, location, &Location::name);
  if (found == locations_.end()) {
    if (locations_.size() == kMostLocations) return;
    found = locations_.insert(found, {location});
  }
  std::vector<uint64_t> changed;
  bool admitting = true;
  for (auto [key, admits] : operations) {
    if (admits != admitting) publish(std::exchange(changed, {}), std::exchange(admitting, admits));
    bool has_room = total_ < index_.settings().max_blocks;
    if (admits ? has_room && found->keys.insert(key).second : found->keys.erase(key) > 0) {
      admits ? ++total_ : --total_;
      changed.push_back(key);
    }
  }
  publish(changed, admitting);
}

void WorkerChunks::clear(const std::string& location) {
  auto found = std::ranges::find(locations_, location, &Location::name);
  if (found == locations_.end()) return;
  publish(*found, false);
  total_ -= found->keys.size();
  locations_.erase(found);
}

PeerHit WorkerChunks::longest_run(std::span<const Message::Operation> keys) const {
  PeerHit best;
  for (const Location& location : locations_) {
    size_t run = 0;
    while (run < keys.size() && location.keys.contains(keys[run].key)) ++run;
    if (run > best.chunks) best = {.location = location.name, .chunks = run};
  }
  return best;
}

std::vector<uint64_t> FullSync::missing_batches() const {
  std::vector<uint64_t> missing;
  for (size_t batch = 0; batch < has_batch.size(); ++batch) {
    if (!has_batch[batch]) missing.push_back(batch);
  }
  return missing;
}

}  // namespace warmroute::lmcache
