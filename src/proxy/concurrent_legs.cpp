#include "proxy/concurrent_legs.h"

namespace warmroute {
namespace {

// The prefill engine has done its work by then, and only its reply is still on the way.
constexpr Duration kTimeToEndPrefill = std::chrono::seconds(1);

}  // namespace

Task<Outcome> ConcurrentLegs::run(Part prefill, Part decode) {
  prefill.prepared.both_legs = decode.prepared.both_legs = &both_;
  TaskGroup side;
  side.spawn(run_prefill(prefill));
  Outcome outcome;
  // The prefill leg refers to this frame, so it must end first in any case.
  std::exception_ptr thrown;
  try {
    outcome = co_await forward(forwarding_, decode.prepared, decode.cancellation);
  } catch (...) {
    thrown = std::current_exception();
  }
  has_decode_ended_ = true;
  if (outcome.succeeded()) co_await side.join(Clock::now() + kTimeToEndPrefill);
  both_.cancel();
  co_await side.join();
  if (thrown) std::rethrow_exception(thrown);
  if (!prefill_failure_) co_return outcome;
  prefill_failure_->relayed = outcome.relayed;
  forwarding_.held = std::move(prefill_reply_);
  co_return std::move(*prefill_failure_);
}

Task<> ConcurrentLegs::run_prefill(Part prefill) {
  Forwarding own{.call = forwarding_.call,
                 .route = forwarding_.route,
                 .out = {forwarding_.out, forwarding_.route.api},
                 .settings = forwarding_.settings,
                 .response_owners = forwarding_.response_owners};
  Outcome outcome{.error = http::Error{http::Fault::exhausted, "the router is out of memory"}};
  try {
    outcome = co_await forward(own, prefill.prepared, prefill.cancellation);
  } catch (const std::bad_alloc&) {
    own.held.reset();
  }
  if (outcome.succeeded()) {
    on_prefilled_(outcome);
  } else if (!has_decode_ended_ && !forwarding_.has_answered) {
    prefill_failure_ = std::move(outcome);
    prefill_reply_ = std::move(own.held);
    both_.cancel();
  }
}

}  // namespace warmroute
