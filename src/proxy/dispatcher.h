#pragma once

#include <span>

#include "proxy/placer.h"
#include "proxy/response_owners.h"
#include "proxy/settings.h"

namespace warmroute {

struct DispatchOptions {
  std::span<const uint64_t> avoided_engines;  // by serial
  bool is_counted = true;      // false if it continues a request that has been counted as incoming
  bool keeps_model = false;    // it may fall back only to other engines of the same model
  bool reports_breaks = true;  // false if the caller itself ends a stream that breaks off
};

// The only retry loop: prepares an attempt, forwards it, and then answers or goes round again, with
// another engine or another target.
class Dispatcher {
 public:
  Dispatcher(ProxySettings settings, Placer& placer, Traffic& traffic)
      : settings_(std::move(settings)), placer_(placer), traffic_(traffic) {}

  // Any loop. Always answers through `out`.
  Task<Outcome> dispatch(const Call& call, Request request, http::ReplyWriter& out,
                         DispatchOptions options = {});
  // Any loop. Passes a call about a stored response to the engine that made it.
  Task<Outcome> dispatch_to_owner(const Call& call, std::string_view response_id,
                                  http::ReplyWriter& out);

  ResponseOwners& response_owners() { return response_owners_; }

 private:
  class Dispatch;

  const ProxySettings settings_;
  Placer& placer_;
  Traffic& traffic_;
  ResponseOwners response_owners_;
};

}  // namespace warmroute
