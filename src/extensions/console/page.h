#pragma once

#include "server/routes.h"

namespace warmroute::console {

// /console and its files. They hold no data, so they need no key.
void add_page_routes(Routes& routes);

}  // namespace warmroute::console
