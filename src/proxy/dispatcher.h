#pragma once

#include <functional>
#include <span>

#include "proxy/forwarder.h"

namespace warmroute {

struct DispatchOptions {
  std::span<const uint64_t> avoided_engines;  // by serial
  bool is_counted = true;      // false if it continues a request that has been counted as incoming
  bool reports_breaks = true;  // false if the caller itself ends a stream that breaks off
};

// The only retry loop: prepares an attempt, forwards it, and then answers or goes round again.
class Dispatcher {
 public:
  // Any thread. Told whether each attempt's connection held.
  using HealthReport = std::function<void(const Engine&, bool reached)>;

  Dispatcher(ProxySettings settings, Placer& placer, Traffic& traffic, HealthReport report_health)
      : settings_(std::move(settings)),
        placer_(placer),
        traffic_(traffic),
        report_health_(std::move(report_health)) {}

  // Any loop. Always answers through `out`.
  Task<Outcome> dispatch(const Call& call, Request request, http::ReplyWriter& out,
                         DispatchOptions options = {});
  // Any loop. Passes a call about a stored response to the engine that made it.
  Task<Outcome> dispatch_to_owner(const Call& call, std::string_view response_id,
                                  http::ReplyWriter& out);

  ResponseOwners& response_owners() { return response_owners_; }

 private:
  Task<Outcome> run(Forwarding& forwarding, Preparation& preparation);
  void report(const Call& call, const Provider* provider, const Outcome& outcome);

  const ProxySettings settings_;
  Placer& placer_;
  Traffic& traffic_;
  HealthReport report_health_;
  ResponseOwners response_owners_;
};

}  // namespace warmroute
