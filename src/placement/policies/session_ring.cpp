#include "placement/policies/session_ring.h"

// The EVP interface costs several times the hash, and refuses MD5 in FIPS mode. This use of it
// protects nothing.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/md5.h>

#include <algorithm>
#include <limits>

namespace warmroute {
namespace {

constexpr int kPointsPerEngine = 160;
constexpr uint32_t kAbsent = std::numeric_limits<uint32_t>::max();

uint64_t position_of(std::string_view text) {
  unsigned char digest[MD5_DIGEST_LENGTH];
  MD5(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest);
  uint64_t position = 0;
  for (size_t i = 0; i < sizeof position; ++i) position = position << 8 | digest[i];
  return position;
}

}  // namespace

size_t SessionRing::choose(std::string_view session_id, const Candidates& candidates) {
  if (candidates_key_ != candidates.key()) follow(candidates);
  auto point = std::ranges::upper_bound(points_, position_of(session_id), {}, &Point::position);
  for (;; ++point) {
    if (point == points_.end()) point = points_.begin();
    if (const uint32_t index = candidate_by_member_[point->member]; index != kAbsent) return index;
  }
}

void SessionRing::follow(const Candidates& candidates) {
  candidates_key_ = candidates.key();
  std::ranges::fill(candidate_by_member_, kAbsent);
  std::vector<Point> added_points;
  for (size_t index = 0; index < candidates.size(); ++index) {
    const std::string& url = candidates[index].engine->url;
    const auto [entry, added] = member_by_url_.try_emplace(url, candidate_by_member_.size());
    if (added) {
      candidate_by_member_.emplace_back();
      for (int i = 0; i < kPointsPerEngine; ++i) {
        added_points.push_back({position_of(url + "-" + std::to_string(i)), entry->second});
      }
    }
    candidate_by_member_[entry->second] = index;
  }
  if (!added_points.empty()) add_points(std::move(added_points));
  if (member_by_url_.size() > 2 * candidates.size() + 16) drop_absent_members();
}

void SessionRing::add_points(std::vector<Point> added) {
  std::ranges::sort(added, {}, &Point::position);
  std::vector<Point> all(points_.size() + added.size());
  std::ranges::merge(points_, added, all.begin(), {}, &Point::position, &Point::position);
  points_ = std::move(all);
}

// Each member that stays takes its candidate's index for a number.
void SessionRing::drop_absent_members() {
  for (Point& point : points_) point.member = candidate_by_member_[point.member];
  std::erase_if(points_, [](const Point& point) { return point.member == kAbsent; });
  for (auto& [url, member] : member_by_url_) member = candidate_by_member_[member];
  std::erase_if(member_by_url_, [](const auto& entry) { return entry.second == kAbsent; });
  candidate_by_member_.resize(member_by_url_.size());
  for (uint32_t i = 0; i < candidate_by_member_.size(); ++i) candidate_by_member_[i] = i;
}

}  // namespace warmroute
