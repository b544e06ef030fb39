#pragma once

#include <string>

#include "proxy/request_record.h"

namespace warmroute {

// One JSON object and a line end.
void append_record_line(std::string& out, const RequestRecord& record);

}  // namespace warmroute
