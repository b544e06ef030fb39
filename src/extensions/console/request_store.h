#pragma once

#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "extensions/console/name_table.h"
#include "extensions/console/ring.h"
#include "proxy/request_record.h"

namespace warmroute::console {

// A request is in the first list, and in each other one that describes it.
enum class RequestList : uint8_t { latest, failed, refused, retried, slow };
inline constexpr std::array<std::string_view, 5> kRequestLists = {"latest", "failed", "refused",
                                                                  "retried", "slow"};

// Times are seconds from the request's arrival, and NaN for what did not happen. `Text` is Name in
// the store, and std::string in a copy that has left its lock.
template <class Text>
struct KeptAttempt {
  Text server;
  Text failure;
  float started_s = 0;
  float first_output_s = 0;
  float ended_s = 0;
  uint16_t status = 0;
  uint8_t stage = 0;
  Verdict verdict = Verdict::inconclusive;
};

// The parts of a RequestRecord that are not text.
struct RequestFigures {
  uint64_t number = 0;  // in the order that requests ended
  int64_t unix_us = 0;
  float queued_s = 0;
  float first_token_s = 0;
  float total_s = 0;
  uint32_t prompt_tokens = 0;
  uint32_t cached_tokens = 0;
  uint32_t output_tokens = 0;
  uint16_t status = 0;
  uint16_t attempt_count = 0;
  Culprit blame = Culprit::nobody;
  bool tokens_are_estimates : 1 = false;
  bool knows_cached : 1 = false;
  bool is_fallback : 1 = false;
  bool is_slow : 1 = false;
};

struct FoundRequest {
  RequestFigures figures;
  std::string id, path, route, model, target, tenant, engine, engine_id, cause;
  std::vector<KeptAttempt<std::string>> attempts;
};

// The latest requests, and older ones that went wrong or were slow. Each list has a ring of its
// own, so a flood of one kind does not push out the others. Any thread.
class RequestStore {
 public:
  static constexpr size_t kLatest = 100'000;
  static constexpr size_t kPerList = 5'000;
  static constexpr size_t kMaxAttempts = 8;  // the first ones, and the last
  static constexpr size_t kMaxMadeUpBytes = 64;

  explicit RequestStore(size_t latest = kLatest, size_t per_list = kPerList);

  // It allocates only for a new name, a long id, a made-up route or a second attempt.
  void add(const RequestRecord& record, bool is_slow);

  // The newest first. `text`, unless it is empty, is the whole of a request's id, route, target or
  // tenant, or the URL or id of its engine. With a text, `latest` looks in every list. There is no
  // index to keep up, so a search reads every request, which takes milliseconds.
  std::vector<FoundRequest> find(RequestList list, std::string_view text, size_t limit) const;

 private:
  // What does not fit in a slot.
  struct Overflow {
    std::string id;
    std::string made_up_route;
    std::vector<KeptAttempt<Name>> earlier_attempts;
  };
  struct Slot {
    RequestFigures figures;
    std::array<char, 47> short_id{};
    uint8_t short_id_bytes = 0;
    Name path, route, model, target, tenant, engine, engine_id, cause;
    KeptAttempt<Name> last_attempt;
    std::shared_ptr<const Overflow> overflow;

    std::string_view id() const;
    std::string_view route_name() const;
    bool matches(std::string_view text) const;
    FoundRequest copy() const;
  };
  using Found = std::map<uint64_t, FoundRequest, std::greater<>>;

  Slot slot_for(const RequestRecord& record);
  KeptAttempt<Name> keep(const AttemptSummary& attempt);
  void search(const Ring<Slot>& ring, std::string_view text, size_t limit, Found& found) const;

  mutable std::mutex mutex_;
  // Clients choose their tenants, and causes may vary, so neither can crowd out the fleet's names.
  NameTable names_{16'384};
  NameTable tenants_{4'096};
  NameTable causes_{4'096};
  std::vector<Ring<Slot>> rings_;  // by RequestList
};

}  // namespace warmroute::console
