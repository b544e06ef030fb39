#pragma once

#include <optional>
#include <span>

#include "protocol/splice.h"
#include "proxy/placer.h"
#include "proxy/settings.h"

namespace warmroute {

// One attempt, ready to be sent: the lease on a server, and the edits to the client's request.
struct Prepared {
  Leg leg;  // empty if it goes to a provider
  std::shared_ptr<const Provider> provider;
  Stage stage = Stage::whole;
  std::string_view reason;  // why it goes there

  http::Headers added_headers;
  // Of the client's headers. A provider gets none of them, so that no key of the client's can leak.
  std::span<const std::string_view> dropped_headers;
  std::optional<Splice> body;       // none for a call about a stored response
  const ApiRoute* route = nullptr;  // likewise
  size_t body_bytes = 0;
  bool has_side_effects = false;
  std::string_view session;  // for the log; null if there is none
};

// Prepares the attempts of one request, one after another. It sends nothing to the chosen server,
// so any consumer can use it.
class Preparation {
 public:
  Preparation(Placer& placer, const ProxySettings& settings, const Call& call, Request request);

  // Begins anew, for the target that the call has now. `provider` is null for the fleet.
  void turn_to(std::shared_ptr<const Provider> provider);
  // The first attempt, the same stage again after a failure, or the decode after a prefill.
  Task<Result<Prepared, ApiError>> prepare();
  // Reports that the prefill has succeeded.
  void finish_prefill(const Engine& engine, std::string_view reply);
  // Whether an engine that is in service could take the present stage instead of this one.
  bool has_alternative_to(const Engine& engine) const;
  // Lets the body go. Nothing can be prepared afterwards.
  void release() { request_.reset(); }

  // Whether running it twice could do something twice.
  bool has_side_effects() const { return has_side_effects_; }
  const Request& request() const { return *request_; }
  const Provider* provider() const { return provider_.get(); }
  PlacementState& state() { return state_; }
  Handoff handoff() const { return handoff_; }

 private:
  Prepared for_engine(Leg leg) const;
  Prepared for_provider() const;
  std::optional<int64_t> engine_priority() const;
  void bound_priority(Prepared& prepared, int64_t most_urgent) const;
  Splice& add_body(Prepared& prepared) const;

  Placer& placer_;
  const ProxySettings& settings_;
  const Call& call_;
  std::optional<Request> request_;
  const bool has_side_effects_;
  std::shared_ptr<const Provider> provider_;
  PlacementState state_;
  Stage stage_ = Stage::whole;
  std::string_view reason_;

  // These come from the first plan.
  bool has_plan_ = false;
  Leg decode_;  // held while the prefill runs
  Handoff handoff_ = Handoff::shared_cache;
  bool forwards_priority_ = false;
  std::optional<std::string> transfer_params_;
};

// For a call that has no body, and that only this engine can answer.
Prepared prepare_for_owner(const Call& call, Engine& engine, const ProxySettings& settings);

}  // namespace warmroute
