#pragma once

#include "extensions/access/key_rates.h"
#include "lib/http/message.h"

namespace warmroute {

// OpenAI's x-ratelimit-* headers, for the limits that the key has.
void add_rate_headers(http::Headers& headers, const KeyRates::Admission& admission);

}  // namespace warmroute
