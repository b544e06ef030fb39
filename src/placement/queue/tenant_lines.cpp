#include "placement/queue/tenant_lines.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "protocol/request.h"

namespace warmroute {
namespace {

// Relative to a prompt token that has to be computed.
constexpr double kCachedTokenWork = 0.25;
constexpr double kOutputTokenWork = 2;
constexpr double kTypicalOutputWeight = 0.05;
// A tenant that comes back from idleness may send this many requests before it takes turns.
constexpr double kBurstRequests = 4;
// Further tenants share one line, so that a review's cost has a bound.
constexpr size_t kMaxWaitingTenants = 256;
constexpr size_t kMaxKnownTenants = 1024;

double work_of(double prompt_tokens, double cached_tokens, double output_tokens) {
  return prompt_tokens - (1 - kCachedTokenWork) * std::min(cached_tokens, prompt_tokens) +
         kOutputTokenWork * output_tokens + 1;
}

double expected_work(const RequestFacts& facts, const TenantLine& line, double cached_tokens = 0) {
  const double output_tokens =
      std::min<double>(facts.max_tokens.value_or(UINT32_MAX), line.typical_output_tokens);
  return work_of(facts.prompt_tokens, cached_tokens, facts.generates ? output_tokens : 0);
}

}  // namespace

void TenantLines::insert(Waiter& waiter) {
  TenantLine& line = line_for(*waiter.facts);
  line.weight = waiter.facts->tenant.weight;
  if (line.waiters.empty() && std::ranges::count(waiting_, &line) == 0) {
    const double credit = kBurstRequests * expected_work(*waiter.facts, line) / line.weight;
    line.served = waiting_.empty() ? 0 : std::max(line.served, least_served() - credit);
    waiting_.push_back(&line);
  }
  line.waiters.insert(&waiter);
  line.bytes += waiter.facts->body_bytes;
  waiter.tenant = &line;
}

void TenantLines::erase(Waiter& waiter) {
  waiter.tenant->waiters.erase(&waiter);
  waiter.tenant->bytes -= waiter.facts->body_bytes;
  waiter.tenant = nullptr;
}

void TenantLines::settle() {
  std::erase_if(waiting_, [](const TenantLine* line) { return line->waiters.empty(); });
  if (!waiting_.empty() && lines_.size() < kMaxKnownTenants) return;
  std::erase_if(lines_, [](const auto& entry) { return entry.second.waiters.empty(); });
}

Waiter* TenantLines::next_after(uint64_t review) const {
  // A tenant's first waiter that is left, and what the tenant will have been served by its turn.
  auto head_of = [review](const TenantLine& line) -> std::pair<Waiter*, double> {
    TenantLine::Cursor& cursor = line.cursor;
    if (cursor.review != review) cursor = {review};
    auto next = cursor.last_reached ? std::next(*cursor.last_reached) : line.waiters.begin();
    for (; next != line.waiters.end() && (*next)->review == review; cursor.last_reached = next++) {
      cursor.ahead += expected_work(*(*next)->facts, line) / line.weight;
    }
    return {next == line.waiters.end() ? nullptr : *next, line.served + cursor.ahead};
  };
  int64_t urgent = INT64_MAX;
  for (const TenantLine* line : waiting_) {
    if (const Waiter* head = head_of(*line).first) urgent = std::min(urgent, head->facts->priority);
  }
  std::pair<Waiter*, double> best;
  for (const TenantLine* line : waiting_) {
    const auto [head, served] = head_of(*line);
    if (head == nullptr || (head->facts->priority > urgent && !head->is_promoted())) continue;
    if (best.first == nullptr || served < best.second) best = {head, served};
  }
  return best.first;
}

bool TenantLines::leads(const Waiter& waiter) const {
  return waiter.tenant->served <= least_served();
}

bool TenantLines::is_owed(const RequestFacts& facts) const {
  if (!has_several()) return false;
  const auto own = lines_.find(facts.tenant.id);
  return own != lines_.end() && static_cast<double>(own->second.waiters.size()) <= kBurstRequests &&
         own->second.served <= least_served();
}

const TenantLine& TenantLines::fullest(const Waiter& newcomer, bool by_bytes) const {
  auto fill = [by_bytes](const TenantLine* line) {
    return static_cast<double>(by_bytes ? line->bytes : line->waiters.size()) / line->weight;
  };
  const TenantLine* most = std::ranges::max(waiting_, {}, fill);
  return fill(most) > fill(newcomer.tenant) ? *most : *newcomer.tenant;
}

void TenantLines::charge(const Waiter& waiter, const Engine& engine) {
  RequestFacts& facts = *waiter.facts;
  const double matched = facts.matched_on(engine);
  facts.tenant.charged_cached_tokens = facts.blocks ? matched : matched / kBytesPerToken;
  facts.tenant.charged_work =
      expected_work(facts, *waiter.tenant, facts.tenant.charged_cached_tokens);
  waiter.tenant->served += facts.tenant.charged_work / waiter.tenant->weight;
}

void TenantLines::correct(const RequestFacts& facts, uint32_t output_tokens,
                          const Completion& completion) {
  const auto found = lines_.find(facts.tenant.id);
  if (found == lines_.end()) return;
  TenantLine& line = found->second;
  output_tokens = completion.output_tokens.value_or(output_tokens);
  // Without any count, the guess stands.
  if (output_tokens == 0 && !completion.prompt_tokens) return;
  if (facts.generates && completion.verdict == Verdict::success) {
    line.typical_output_tokens =
        std::lerp<double>(line.typical_output_tokens, output_tokens, kTypicalOutputWeight);
  }
  if (facts.tenant.charged_work == 0) return;
  const double cached =
      completion.cached_tokens ? *completion.cached_tokens : facts.tenant.charged_cached_tokens;
  const double work =
      work_of(completion.prompt_tokens.value_or(facts.prompt_tokens), cached, output_tokens);
  line.served += (work - facts.tenant.charged_work) / line.weight;
}

TenantLine& TenantLines::line_for(const RequestFacts& facts) {
  const auto known = lines_.find(facts.tenant.id);
  if (known != lines_.end() && !known->second.waiters.empty()) return known->second;
  const uint64_t id = waiting_.size() < kMaxWaitingTenants ? facts.tenant.id : 0;
  const auto [entry, is_new] = lines_.try_emplace(id);
  if (is_new) entry->second.served = std::numeric_limits<double>::lowest();
  return entry->second;
}

double TenantLines::least_served() const {
  return std::ranges::min(waiting_, {}, &TenantLine::served)->served;
}

}  // namespace warmroute
