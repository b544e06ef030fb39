#include "proxy/response_owners.h"

namespace warmroute {

void ResponseOwners::remember(std::string_view response_id, std::string_view engine_id) {
  std::lock_guard lock(mutex_);
  if (auto known = by_id_.find(response_id); known != by_id_.end()) {
    known->second->engine_id = engine_id;
    return;
  }
  by_use_.push_front({std::string(response_id), std::string(engine_id)});
  by_id_.emplace(by_use_.front().response_id, by_use_.begin());
  if (by_use_.size() > capacity_) {
    by_id_.erase(by_use_.back().response_id);
    by_use_.pop_back();
  }
}

std::string ResponseOwners::owner_of(std::string_view response_id) {
  std::lock_guard lock(mutex_);
  auto known = by_id_.find(response_id);
  if (known == by_id_.end()) return {};
  by_use_.splice(by_use_.begin(), by_use_, known->second);
  return known->second->engine_id;
}

}  // namespace warmroute
