#include "proxy/response_owners.h"

namespace warmroute {
namespace {

constexpr size_t kMaxUnsentOwners = 10'000;

}  // namespace

void ResponseOwners::remember(std::string_view response_id, std::string_view engine_id) {
  std::lock_guard lock(mutex_);
  if (auto known = by_id_.find(response_id); known == by_id_.end()) {
    add(by_use_.begin(), {std::string(response_id), std::string(engine_id)});
  } else if (known->second->engine_id == engine_id) {
    return;
  } else {
    known->second->engine_id = engine_id;
  }
  if (!is_shared_ || response_id.size() > kMaxIdBytes) return;
  if (unsent_.size() == kMaxUnsentOwners) unsent_.pop_front();
  unsent_.push_back({std::string(response_id), std::string(engine_id)});
}

void ResponseOwners::share() {
  std::lock_guard lock(mutex_);
  is_shared_ = true;
}

std::vector<ResponseOwners::Entry> ResponseOwners::take_unsent(size_t most) {
  std::vector<Entry> taken;
  std::lock_guard lock(mutex_);
  for (; !unsent_.empty() && taken.size() < most; unsent_.pop_front()) {
    taken.push_back(std::move(unsent_.front()));
  }
  return taken;
}

void ResponseOwners::hear(const Entry& entry) {
  std::lock_guard lock(mutex_);
  if (is_worth_adding(entry)) add(by_use_.begin(), entry);
}

void ResponseOwners::recall(const Entry& entry) {
  std::lock_guard lock(mutex_);
  if (is_worth_adding(entry)) add(by_use_.end(), entry);
}

bool ResponseOwners::is_worth_adding(const Entry& entry) const {
  return entry.response_id.size() <= kMaxIdBytes && entry.engine_id.size() <= kMaxIdBytes &&
         !by_id_.contains(entry.response_id);
}

void ResponseOwners::add(std::list<Entry>::iterator place, Entry entry) {
  const auto added = by_use_.insert(place, std::move(entry));
  by_id_.emplace(added->response_id, added);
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
