#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "fleet/snapshot.h"
#include "lib/http/message.h"
#include "lib/net/error.h"
#include "placement/plan.h"
#include "protocol/api_error.h"
#include "protocol/route.h"

// The replies for requests that no engine answered.
namespace warmroute {

http::Response to_response(ApiError error);

// A 426, which must say what the path speaks.
ApiError upgrade_required(std::string_view protocol, std::string_view message);
// A 404, or a 503 while an engine may yet turn out to serve the model.
ApiError no_such_model(const Snapshot& fleet, const ApiRoute& route, std::string_view model);
ApiError model_unavailable(std::string_view model);
ApiError no_engine_in_subset();
ApiError role_unavailable(Stage stage);

ApiError transport_error(const ApiRoute& route, const http::Error& error);
ApiError provider_error(std::string_view provider, const http::Error& error);
// For the legs of a split request.
ApiError leg_transport_error(Stage stage, Handoff handoff, const http::Error& error);
ApiError leg_status_error(Stage stage, Handoff handoff, int status, std::string_view body);

// How far a stream has come, which the last events of a Responses stream must agree with.
struct StreamPosition {
  std::string_view response_id;  // empty if the client has none
  std::string_view model;
  int64_t next_event = 0;
};

// The end of a stream that broke off, in the form that the API's clients raise on.
std::string stream_error_event(Api api, std::string_view message,
                               const StreamPosition& position = {});
std::string break_event(Api api, const http::Error& error, const StreamPosition& position = {});
// An error reply as such an event, for a client that already has the head of a stream.
std::string refusal_event(Api api, int status, std::string_view body);

}  // namespace warmroute
