#pragma once

#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "placement/queue/waiter.h"

namespace warmroute {

// The waiters of one tenant, and how much of the engines' work it has had.
struct TenantLine {
  double weight = 1;
  double served = 0;  // work divided by weight; only differences between tenants mean anything
  double typical_output_tokens = 256;
  size_t bytes = 0;
  std::set<Waiter*, ByPlace> waiters;

  // How far one review has come, so that it walks the line only once.
  struct Cursor {
    uint64_t review = 0;
    std::optional<std::set<Waiter*, ByPlace>::const_iterator> last_reached;
    double ahead = 0;  // the work of those reached, divided by weight
  };
  mutable Cursor cursor;
};

// Shares the engines' work among the tenants that wait, by weight: of those whose next request is
// equally urgent, the one that has been served least goes first. Work is counted in tokens. It is
// guessed when a request is sent, and corrected when it ends.
//
// All is forgotten when the queue empties, so a tenant does not pay for using engines that nobody
// else wanted.
class TenantLines {
 public:
  void insert(Waiter& waiter);
  // Call `settle` once the waiter is known not to be coming back.
  void erase(Waiter& waiter);
  void settle();

  // The first in line of the waiters that review number `review` has not reached, or null.
  Waiter* next_after(uint64_t review) const;
  bool has_several() const { return waiting_.size() > 1; }
  // Whether no other tenant that waits has been served less.
  bool leads(const Waiter& waiter) const;
  // Whether another tenant waits, while this request's has only a few waiters and has had least.
  bool is_owed(const RequestFacts& facts) const;
  // The tenant whose waiters most exceed its share of the queue, in requests or in bytes. In a tie
  // it is that of `newcomer`.
  const TenantLine& fullest(const Waiter& newcomer, bool by_bytes) const;

  // The waiter is being sent to `engine`.
  void charge(const Waiter& waiter, const Engine& engine);
  void correct(const RequestFacts& facts, uint32_t output_tokens, const Completion& completion);

 private:
  TenantLine& line_for(const RequestFacts& facts);
  double least_served() const;

  std::unordered_map<uint64_t, TenantLine> lines_;
  std::vector<TenantLine*> waiting_;  // those that had waiters at the last `settle`, or have since
};

}  // namespace warmroute
