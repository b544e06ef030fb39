#pragma once

#include <functional>

#include "lib/async/task_group.h"
#include "proxy/forwarder.h"

namespace warmroute {

// Sends the two legs of a split request together. Each would wait minutes for the other, so the
// first to fail closes both.
class ConcurrentLegs {
 public:
  struct Part {
    Prepared& prepared;
    Cancellation& cancellation;  // a child of `both`
  };

  // `on_prefilled` is told when the prefill has succeeded.
  ConcurrentLegs(Forwarding& forwarding, Cancellation& both,
                 std::function<void(const Outcome&)> on_prefilled)
      : forwarding_(forwarding), both_(both), on_prefilled_(std::move(on_prefilled)) {}

  // Gives the outcome of the decode leg, unless the prefill leg failed first. A held reply is that
  // of the same leg.
  Task<Outcome> run(Part prefill, Part decode);
  Stage deciding_stage() const { return prefill_failure_ ? Stage::prefill : Stage::decode; }

 private:
  Task<> run_prefill(Part prefill);

  Forwarding& forwarding_;
  Cancellation& both_;
  const std::function<void(const Outcome&)> on_prefilled_;
  bool has_decode_ended_ = false;
  std::optional<Outcome> prefill_failure_;
  std::optional<HeldReply> prefill_reply_;
};

}  // namespace warmroute
