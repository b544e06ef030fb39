#pragma once

#include "extensions/console/decision_log.h"
#include "extensions/console/request_store.h"
#include "lib/http/message.h"

namespace warmroute::console {

// The reply to GET /console/requests. Not for a loop: a search takes milliseconds.
http::Response search_requests(std::string_view query, const RequestStore& requests,
                               const DecisionLog& decisions, bool shows_ids);

}  // namespace warmroute::console
