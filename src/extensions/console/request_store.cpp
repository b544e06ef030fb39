#include "extensions/console/request_store.h"

#include <algorithm>
#include <cmath>

#include "extensions/console/ending.h"
#include "lib/base/text.h"

namespace warmroute::console {
namespace {

// The serving loops need the lock, so a search lets go of it this often.
constexpr size_t kSlotsPerLock = 128;

float kept_seconds(std::optional<Duration> duration) {
  return duration ? static_cast<float>(to_seconds(*duration)) : NAN;
}

uint32_t kept_count(uint64_t count) { return std::min<uint64_t>(count, UINT32_MAX); }

RequestFigures figures_of(const RequestRecord& record) {
  return {.unix_us = record.unix_us,
          .queued_s = kept_seconds(record.queued),
          .first_token_s = kept_seconds(record.first_token),
          .total_s = kept_seconds(record.total),
          .prompt_tokens = kept_count(record.tokens.prompt),
          .cached_tokens = kept_count(record.tokens.cached),
          .output_tokens = kept_count(record.tokens.output),
          .status = static_cast<uint16_t>(record.status),
          .attempt_count = static_cast<uint16_t>(record.attempts.size()),
          .blame = record.blame,
          .tokens_are_estimates = record.tokens.are_estimates,
          .knows_cached = record.tokens.knows_cached,
          .is_fallback = record.is_fallback};
}

bool was_retried(const RequestRecord& record) {
  return record.attempts.size() > 1 &&
         std::ranges::any_of(record.attempts.first(record.attempts.size() - 1),
                             [](const auto& each) { return went_wrong(ending_of(each.verdict)); });
}

// The page shows an engine without its scheme.
bool is_server(std::string_view url, std::string_view text) {
  return url.ends_with(text) &&
         (url.size() == text.size() || url.substr(0, url.size() - text.size()).ends_with("://"));
}

KeptAttempt<std::string> copy_of(const KeptAttempt<Name>& attempt) {
  return {std::string(attempt.server.text()),
          std::string(attempt.failure.text()),
          attempt.started_s,
          attempt.first_output_s,
          attempt.ended_s,
          attempt.status,
          attempt.stage,
          attempt.verdict};
}

}  // namespace

RequestStore::RequestStore(size_t latest, size_t per_list) {
  rings_.reserve(kRequestLists.size());
  rings_.emplace_back(latest);
  while (rings_.size() < kRequestLists.size()) rings_.emplace_back(per_list);
}

void RequestStore::add(const RequestRecord& record, bool is_slow) {
  const Ending ending = ending_of(record.status, record.blame);
  auto ring = [&](RequestList list) -> auto& { return rings_[static_cast<size_t>(list)]; };
  const std::lock_guard lock(mutex_);
  Slot slot = slot_for(record);
  slot.figures.number = ring(RequestList::latest).end_number();
  slot.figures.is_slow = is_slow;
  if (ending == Ending::failed) ring(RequestList::failed).push(slot);
  if (ending == Ending::refused) ring(RequestList::refused).push(slot);
  if (was_retried(record)) ring(RequestList::retried).push(slot);
  if (is_slow) ring(RequestList::slow).push(slot);
  ring(RequestList::latest).push(std::move(slot));
}

RequestStore::Slot RequestStore::slot_for(const RequestRecord& record) {
  Slot slot{.figures = figures_of(record),
            .path = names_.intern(record.path),
            .tenant = tenants_.intern(record.tenant),
            .engine_id = names_.intern(record.engine_id),
            .cause = causes_.intern(record.cause)};
  // A comparison costs less than a search of the table.
  auto same_or_new = [&](const Name& known, std::string_view text) {
    return known.text() == text ? known : names_.intern(text);
  };
  if (record.route_is_known) {
    slot.route = names_.intern(record.route);
    slot.model = same_or_new(slot.route, record.model);
    slot.target = same_or_new(slot.model, record.target);
  }
  if (!record.attempts.empty()) slot.last_attempt = keep(record.attempts.back());
  slot.engine = same_or_new(slot.last_attempt.server, record.engine);
  const bool id_fits = record.id.size() <= slot.short_id.size();
  if (id_fits) slot.short_id_bytes = record.id.copy(slot.short_id.data(), slot.short_id.size());
  const std::string_view made_up = record.route_is_known ? std::string_view() : record.route;
  if (id_fits && made_up.empty() && record.attempts.size() <= 1) return slot;

  auto overflow = std::make_shared<Overflow>();
  if (!id_fits) overflow->id = record.id;
  overflow->made_up_route = made_up.substr(0, kMaxMadeUpBytes);
  while (!is_utf8(overflow->made_up_route)) overflow->made_up_route.pop_back();
  const size_t earlier = std::clamp<size_t>(record.attempts.size(), 1, kMaxAttempts) - 1;
  overflow->earlier_attempts.reserve(earlier);
  for (const AttemptSummary& attempt : record.attempts.first(earlier)) {
    overflow->earlier_attempts.push_back(keep(attempt));
  }
  slot.overflow = std::move(overflow);
  return slot;
}

KeptAttempt<Name> RequestStore::keep(const AttemptSummary& attempt) {
  constexpr size_t kMaxFailureBytes = 256;
  return {.server = names_.intern(attempt.server),
          .failure = causes_.intern(std::string_view(attempt.failure).substr(0, kMaxFailureBytes)),
          .started_s = kept_seconds(attempt.started),
          .first_output_s = kept_seconds(attempt.first_output),
          .ended_s = kept_seconds(attempt.ended),
          .status = static_cast<uint16_t>(attempt.status),
          .stage = static_cast<uint8_t>(attempt.stage),
          .verdict = attempt.verdict};
}

std::vector<FoundRequest> RequestStore::find(RequestList list, std::string_view text,
                                             size_t limit) const {
  Found found;
  if (list == RequestList::latest && !text.empty()) {
    for (const Ring<Slot>& ring : rings_) search(ring, text, limit, found);
  } else {
    search(rings_[static_cast<size_t>(list)], text, limit, found);
  }
  std::vector<FoundRequest> newest;
  for (auto& [number, request] : found) {
    if (newest.size() < limit) newest.push_back(std::move(request));
  }
  return newest;
}

void RequestStore::search(const Ring<Slot>& ring, std::string_view text, size_t limit,
                          Found& found) const {
  uint64_t next = UINT64_MAX;
  while (limit > 0) {
    const std::lock_guard lock(mutex_);
    next = std::min(next, ring.end_number());
    for (size_t left = kSlotsPerLock; left > 0; --left) {
      if (next <= ring.begin_number()) return;
      const Slot& slot = ring[--next];
      if (!text.empty() && !slot.matches(text)) continue;
      found.emplace(slot.figures.number, slot.copy());
      --limit;
      break;
    }
  }
}

std::string_view RequestStore::Slot::id() const {
  if (overflow && !overflow->id.empty()) return overflow->id;
  return {short_id.data(), short_id_bytes};
}

std::string_view RequestStore::Slot::route_name() const {
  return overflow && !overflow->made_up_route.empty() ? overflow->made_up_route : route.text();
}

bool RequestStore::Slot::matches(std::string_view text) const {
  auto went_there = [&](const KeptAttempt<Name>& each) {
    return is_server(each.server.text(), text);
  };
  return id() == text || route_name() == text || target.text() == text || tenant.text() == text ||
         engine_id.text() == text || went_there(last_attempt) ||
         (overflow && std::ranges::any_of(overflow->earlier_attempts, went_there));
}

FoundRequest RequestStore::Slot::copy() const {
  FoundRequest found{.figures = figures,
                     .id = std::string(id()),
                     .path = std::string(path.text()),
                     .route = std::string(route_name()),
                     .model = std::string(model.text()),
                     .target = std::string(target.text()),
                     .tenant = std::string(tenant.text()),
                     .engine = std::string(engine.text()),
                     .engine_id = std::string(engine_id.text()),
                     .cause = std::string(cause.text())};
  if (overflow) {
    for (const auto& attempt : overflow->earlier_attempts)
      found.attempts.push_back(copy_of(attempt));
  }
  if (figures.attempt_count > 0) found.attempts.push_back(copy_of(last_attempt));
  return found;
}

}  // namespace warmroute::console
