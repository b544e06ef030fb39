#pragma once

#include <optional>
#include <span>

#include "engines/dialect.h"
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

  // For a split request whose legs are sent together. The decode leg carries the other.
  std::unique_ptr<Prepared> prefill;
  const Cancellation* both_legs = nullptr;  // fires when one of them has failed
};

// Prepares the attempts of one request, one after another. It sends nothing to the chosen server,
// so any consumer can use it.
class Preparation {
 public:
  Preparation(Placer& placer, const ProxySettings& settings, const Call& call, Request request);

  // Begins anew, for the target that the call has now. `provider` is null for the fleet.
  void turn_to(std::shared_ptr<const Provider> provider);
  // The first attempt, another after a failure, or the decode after a prefill.
  Task<Result<Prepared, ApiError>> prepare();
  // Reports that a prefill which was sent alone has succeeded.
  void finish_prefill(const Engine& engine, std::string_view reply);
  // Whether an engine that is in service could take the place of this one.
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
  bool may_keep_decode_engine() const;
  Result<Prepared, ApiError> begin_split(Leg prefill);
  Prepared for_engine(Leg leg, Stage stage) const;
  Instructions instructions_for(const Leg& leg, Stage stage) const;
  Prepared for_provider() const;
  std::optional<int64_t> engine_priority() const;
  void bound_priority(Splice& body, int64_t most_urgent) const;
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

  bool forwards_priority_ = false;

  // Of a split request.
  Handoff handoff_ = Handoff::transparent;
  Leg decode_;  // held while the prefill runs
  std::unique_ptr<Handshake> handshake_;
};

// All that the server is to be sent. Call it once.
http::Headers take_headers(const Call& call, Prepared& prepared, std::string_view server_url);

// For a call that has no body, and that only this engine can answer.
Prepared prepare_for_owner(const Call& call, Engine& engine, const ProxySettings& settings);

}  // namespace warmroute
