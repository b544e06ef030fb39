#include "placement/auto/adapters.h"

#include <algorithm>

namespace warmroute::automatic {
namespace {

constexpr size_t kMostSlotsAssumed = 64;
constexpr double kRequestsRemembered = 4096;
constexpr double kPriorRequests = 50;  // so that the first few requests make no adapter popular

}  // namespace

bool AdapterSlots::holds(uint64_t adapter) const {
  return std::ranges::find(loaded_, adapter, &Loaded::adapter) != loaded_.end();
}

uint64_t AdapterSlots::victim() const {
  const auto idle = std::ranges::find(loaded_, 0U, &Loaded::requests);
  return idle == loaded_.end() ? 0 : idle->adapter;
}

uint32_t AdapterSlots::fewest_requests() const {
  return std::ranges::min(loaded_, {}, &Loaded::requests).requests;
}

void AdapterSlots::begin(uint64_t adapter) {
  const auto found = std::ranges::find(loaded_, adapter, &Loaded::adapter);
  ++(found != loaded_.end() ? *found : loaded_.emplace_back(adapter)).requests;
  unload_surplus();
}

void AdapterSlots::end(uint64_t adapter) {
  const auto found = std::ranges::find(loaded_, adapter, &Loaded::adapter);
  --found->requests;
  std::rotate(found, found + 1, loaded_.end());
  unload_surplus();
}

void AdapterSlots::unload_surplus() {
  while (loaded_.size() > (count_ > 0 ? count_ : kMostSlotsAssumed)) {
    const auto idle = std::ranges::find(loaded_, 0U, &Loaded::requests);
    if (idle == loaded_.end()) return;
    loaded_.erase(idle);
  }
}

double AdapterShares::of(uint64_t adapter) const {
  const auto found = requests_.find(adapter);
  return found == requests_.end() ? 0 : found->second / (total_ + kPriorRequests);
}

void AdapterShares::count(uint64_t adapter) {
  ++requests_[adapter];
  if (++total_ < kRequestsRemembered) return;
  total_ /= 2;
  for (auto& [name, requests] : requests_) requests /= 2;
  std::erase_if(requests_, [](const auto& entry) { return entry.second < 0.5; });
}

}  // namespace warmroute::automatic
