#pragma once

#include <vector>

#include "extensions/tracing/spans/trace.h"
#include "proxy/proxy.h"

namespace warmroute::spans {

// Where traces go. It is called on the call's loop, and must not wait.
class Sink {
 public:
  // For the trace's last attempt, whose `headers` will be sent.
  virtual void propagate(const Trace& trace, http::Headers& headers) const = 0;
  virtual void report(const Trace& trace) = 0;

 protected:
  ~Sink() = default;
};

// Records each call once, however many sinks there are, so that they all give it the same ids.
class Tracer final : public CallObserver {
 public:
  // Before serving begins.
  void attach(Sink& sink, Proxy& proxy);

  Task<Outcome> observe(const Call& call, const Rest& rest) override;

 private:
  std::vector<Sink*> sinks_;
};

}  // namespace warmroute::spans
