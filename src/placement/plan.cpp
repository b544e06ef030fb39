#include "placement/plan.h"

#include <utility>

#include "placement/queue/scheduler.h"

namespace warmroute {

Leg& Leg::operator=(Leg&& other) noexcept {
  finish({}, {});
  lease_ = std::move(other.lease_);
  tracking_ = std::move(other.tracking_);
  progress_ = other.progress_;
  return *this;
}

void Leg::remember_prompt(TimePoint now) {
  if (!tracking_.scheduler) return;
  if (tracking_.stage == Stage::decode && !engine().traits()->caches_prefixes) return;
  progress_.receipt =
      tracking_.scheduler->caches().remember(*tracking_.facts, engine(), rank(), now);
}

void Leg::first_output(TimePoint now) {
  lease_.start_decoding();
  progress_.has_output = true;
  if (!tracking_.flight || !tracking_.facts->streaming) return;
  tracking_.scheduler->on_first_output(*tracking_.flight, engine().slot, now);
}

void Leg::more_output(uint32_t tokens, TimePoint now) {
  progress_.output.total += tokens;
  uint32_t& unreported = progress_.output.unreported += tokens;
  if (!tracking_.flight || unreported < Flight::kEventsPerReport) return;
  tracking_.scheduler->on_more_output(*tracking_.flight, std::exchange(unreported, 0), now);
}

void Leg::finish(const Completion& completion, TimePoint now) {
  if (!lease_) return;
  if (progress_.receipt) update_caches(completion, now);
  const EngineSlot slot = engine().slot;
  lease_.release();
  if (const auto flight = std::move(tracking_.flight)) {
    const RequestFacts* answered =
        tracking_.stage == Stage::prefill ? nullptr : tracking_.facts.get();
    tracking_.scheduler->on_finish(*flight, answered, slot, progress_.output, completion, now);
  }
}

void Leg::update_caches(const Completion& completion, TimePoint now) {
  CacheTracker& caches = tracking_.scheduler->caches();
  // When a client hangs up after the first output, the prefill has been done.
  const bool is_computed = completion.verdict == Verdict::success ||
                           (progress_.has_output && completion.verdict != Verdict::engine_fault &&
                            completion.verdict != Verdict::busy);
  if (!is_computed) return caches.forget(*tracking_.facts, engine(), *progress_.receipt);
  // A decode engine reports the prefill engine's hit, or all that it was handed.
  const auto cached = tracking_.stage == Stage::decode ? std::nullopt : completion.cached_tokens;
  caches.confirm(*tracking_.facts, engine(), rank(), *progress_.receipt, cached, now);
}

}  // namespace warmroute
