#pragma once

#include "extensions/batches/storage.h"
#include "server/routes.h"

namespace warmroute::batches {

void add_file_routes(Routes& routes, Storage& storage, size_t max_file_bytes);

}  // namespace warmroute::batches
