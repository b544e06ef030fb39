#pragma once

#include <boost/intrusive/list.hpp>

#include "lib/async/loop.h"

namespace warmroute {

// Calls many short-lived listeners at a steady pace from one timer, which costs each of them less
// than a timer of its own. For one loop only.
class Ticker {
 public:
  // It stops listening when it is destroyed.
  class Listener : public boost::intrusive::list_base_hook<
                       boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
   public:
    // Must not destroy any listener.
    virtual void on_tick(TimePoint now) = 0;

   protected:
    ~Listener() = default;
  };

  explicit Ticker(Duration period) : period_(period) {}

  void add(Listener& listener) {
    listeners_.push_back(listener);
    if (timer_.deadline() == kNever) timer_.set(Clock::now() + period_);
  }

 private:
  void tick() {
    const TimePoint now = Clock::now();
    for (Listener& listener : listeners_) listener.on_tick(now);
    if (!listeners_.empty()) timer_.set(now + period_);
  }

  const Duration period_;
  boost::intrusive::list<Listener, boost::intrusive::constant_time_size<false>> listeners_;
  Timer timer_{[this] { tick(); }};
};

}  // namespace warmroute
