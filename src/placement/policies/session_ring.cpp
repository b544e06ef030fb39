#include "placement/policies/session_ring.h"

// The EVP interface costs several times the hash, and refuses MD5 in FIPS mode. This use of it
// protects nothing.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/md5.h>

#include <algorithm>
#include <utility>

namespace warmroute {
namespace {

constexpr int kPointsPerEngine = 160;

uint64_t position_of(std::string_view text) {
  unsigned char digest[MD5_DIGEST_LENGTH];
  MD5(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest);
  uint64_t position = 0;
  for (size_t i = 0; i < sizeof position; ++i) position = position << 8 | digest[i];
  return position;
}

}  // namespace

void SessionRing::add(const Candidates& candidates) {
  if (std::exchange(last_added_key_, candidates.key()) == candidates.key()) return;
  serial_by_slot_.resize(std::max<size_t>(serial_by_slot_.size(), candidates.slot_limit()));
  std::vector<Point> added;
  for (const Candidate& candidate : candidates) {
    const Engine& engine = *candidate.engine;
    const uint64_t earlier = std::exchange(serial_by_slot_[engine.slot], engine.serial);
    if (earlier == engine.serial) continue;
    if (earlier != 0)
      std::erase_if(points_, [&](Point point) { return point.slot == engine.slot; });
    for (int i = 0; i < kPointsPerEngine; ++i) {
      added.push_back({position_of(engine.url + "-" + std::to_string(i)), engine.slot});
    }
  }
  if (added.empty()) return;
  std::ranges::sort(added, {}, &Point::position);
  std::vector<Point> all(points_.size() + added.size());
  std::ranges::merge(points_, added, all.begin(), {}, &Point::position, &Point::position);
  points_ = std::move(all);
}

size_t SessionRing::choose(std::string_view session_id, const Candidates& candidates) const {
  auto point = std::ranges::upper_bound(points_, position_of(session_id), {}, &Point::position);
  for (;; ++point) {
    if (point == points_.end()) point = points_.begin();
    if (const auto index = candidates.index_of(point->slot)) return *index;
  }
}

void SessionPolicy::sync(const Query& query) {
  if (query.facts.session_id) ring_.add(query.candidates);
}

Decision SessionPolicy::choose(const Query& query) const {
  if (!query.facts.session_id) return {ties_.least_loaded(query.candidates), "least_loaded"};
  return {ring_.choose(*query.facts.session_id, query.candidates), "session"};
}

std::unique_ptr<Flight> SessionPolicy::commit(const Query& query, const Decision& decision) {
  if (decision.reason == "least_loaded") ties_.move_past(query.candidates, decision.engine);
  return nullptr;
}

}  // namespace warmroute
