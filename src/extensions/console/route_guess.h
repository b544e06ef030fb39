#pragma once

#include "lib/http/message.h"
#include "protocol/request.h"

namespace warmroute::console {

// A route that can read this kind of body, before anything is known of what it holds.
const ApiRoute& route_for_reading(const http::RequestHead& head);

// The route that a body was most likely written for, by its members.
const ApiRoute& guess_route(const Request& request, const http::RequestHead& head);

}  // namespace warmroute::console
