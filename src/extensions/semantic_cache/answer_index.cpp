#include "extensions/semantic_cache/answer_index.h"

#include <algorithm>
#include <utility>

namespace warmroute::semantic {
namespace {

size_t memory_of(const Entry& entry) {
  constexpr size_t kBookkeepingBytes = 512;
  return kBookkeepingBytes + entry.answer.size() + entry.embedding.values.size() * sizeof(float);
}

}  // namespace

std::optional<Hit> AnswerIndex::find_identical(const Digest& id, int64_t now_unix_ms) {
  const auto found = by_id_.find(id);
  if (found == by_id_.end() || has_expired(*found->second->entry, now_unix_ms)) return std::nullopt;
  return use(found->second, 1);
}

std::optional<Hit> AnswerIndex::find_nearest(const Digest& scope, const Embedding& embedding,
                                             double threshold, int64_t now_unix_ms) {
  const auto found = by_scope_.find(scope);
  if (found == by_scope_.end()) return std::nullopt;
  std::optional<Place> nearest;
  float best = -1;
  for (auto place : found->second) {
    const Entry& entry = *place->entry;
    if (!embedding.is_comparable_to(entry.embedding) || has_expired(entry, now_unix_ms)) continue;
    if (const float similarity = embedding.similarity_to(entry.embedding); similarity > best) {
      best = similarity;
      nearest = place;
    }
  }
  if (!nearest || best < static_cast<float>(threshold)) return std::nullopt;
  return use(*nearest, best);
}

void AnswerIndex::add(Entry entry) {
  insert({{std::make_shared<const Entry>(std::move(entry)), ++last_use_}});
}

void AnswerIndex::restore(RankedEntry saved) {
  last_use_ = std::max(last_use_, saved.last_use);
  insert({std::move(saved), true});
}

void AnswerIndex::drop_expired(int64_t now_unix_ms) {
  if (limits_.age == Duration::zero()) return;
  for (auto next = slots_.begin(); next != slots_.end();) {
    const auto place = next++;
    if (has_expired(*place->entry, now_unix_ms)) remove(place);
  }
}

Changes AnswerIndex::take_changes() {
  Changes changes{.dropped = std::exchange(dropped_, {})};
  for (const Digest& id : std::exchange(changed_, {})) {
    Slot& slot = *by_id_.at(id);
    (std::exchange(slot.is_saved, true) ? changes.used : changes.added).push_back(slot);
  }
  return changes;
}

void AnswerIndex::insert(Slot slot) {
  if (memory_of(*slot.entry) > limits_.bytes) {
    if (slot.is_saved) dropped_.push_back(slot.entry->id);
    return;
  }
  if (auto old = by_id_.find(slot.entry->id); old != by_id_.end()) remove(old->second);
  while (slots_.size() >= limits_.entries || bytes_ + memory_of(*slot.entry) > limits_.bytes) {
    remove(slots_.begin());
    ++evictions_;
  }
  const auto place = slots_.insert(slots_.end(), std::move(slot));
  const Entry& entry = *place->entry;
  std::vector<Place>& scope = by_scope_[entry.scope];
  place->place_in_scope = scope.size();
  scope.push_back(place);
  by_id_[entry.id] = place;
  if (!place->is_saved) changed_.insert(entry.id);
  bytes_ += memory_of(entry);
  size_ = slots_.size();
}

void AnswerIndex::remove(Place place) {
  bytes_ -= memory_of(*place->entry);
  const Entry& entry = *place->entry;
  std::vector<Place>& scope = by_scope_.at(entry.scope);
  scope.back()->place_in_scope = place->place_in_scope;
  scope[place->place_in_scope] = scope.back();
  scope.pop_back();
  if (scope.empty()) by_scope_.erase(entry.scope);
  by_id_.erase(entry.id);
  changed_.erase(entry.id);
  if (place->is_saved) dropped_.push_back(entry.id);
  slots_.erase(place);
  size_ = slots_.size();
}

Hit AnswerIndex::use(Place place, float similarity) {
  slots_.splice(slots_.end(), slots_, place);
  place->last_use = ++last_use_;
  changed_.insert(place->entry->id);
  return {place->entry, similarity};
}

bool AnswerIndex::has_expired(const Entry& entry, int64_t now_unix_ms) const {
  const int64_t most = std::chrono::ceil<std::chrono::milliseconds>(limits_.age).count();
  return most > 0 && entry.created_unix_ms < now_unix_ms - most;
}

}  // namespace warmroute::semantic
