#pragma once

#include <string>
#include <string_view>

#include "fleet/snapshot.h"
#include "lib/json/json_builder.h"

namespace warmroute {

// One row of /engines.
JsonObjectBuilder engine_row(const Member& member);

// The body of /engines. Programs take each of its rows for a healthy engine that ?id= reaches, so
// the other engines appear only if the query has all=true.
std::string list_engines(const Snapshot& fleet, std::string_view query);

}  // namespace warmroute
