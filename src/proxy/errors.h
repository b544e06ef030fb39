#pragma once

#include <string_view>

#include "fleet/snapshot.h"
#include "lib/net/error.h"
#include "placement/plan.h"
#include "protocol/api_error.h"
#include "protocol/route.h"

// The replies for requests that no engine answered.
namespace warmroute {

// A 404, or a 503 while an engine may yet turn out to serve the model.
ApiError no_such_model(const Snapshot& fleet, const ApiRoute& route, std::string_view model);
ApiError model_unavailable(std::string_view model);
ApiError role_unavailable(Stage stage);

ApiError transport_error(const ApiRoute& route, const http::Error& error);
ApiError provider_error(std::string_view provider, const http::Error& error);
// For the legs of a split request.
ApiError leg_transport_error(Stage stage, Handoff handoff, const http::Error& error);
ApiError leg_status_error(Stage stage, Handoff handoff, int status, std::string_view body);

// The last event of a stream that broke off, in the form that the API's clients raise on.
std::string stream_error_event(Api api, std::string_view message);
std::string break_event(Api api, const http::Error& error);
// An error reply as such an event, for a client that already has the head of a stream.
std::string refusal_event(Api api, int status, std::string_view body);

}  // namespace warmroute
