#include "lib/base/version.h"

namespace warmroute {

std::string_view version() { return WARMROUTE_VERSION; }

}  // namespace warmroute
