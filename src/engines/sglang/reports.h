#pragma once

#include <string_view>

#include "fleet/engine.h"
#include "lib/json/json_view.h"

// Reads what SGLang says of itself.
namespace warmroute::sglang {

// These two update what they know of: the first from /model_info, the second from /server_info.
void read_model_info(JsonValue info, EngineTraits& traits);
void read_server_info(JsonValue info, std::string_view engine_host, EngineTraits& traits);

EngineReport parse_metrics(std::string_view text);
// From /v1/loads, which is more recent than the metrics and needs no flag. False if it has no
// ranks.
bool read_loads(JsonValue reply, EngineReport& report);

}  // namespace warmroute::sglang
