#pragma once

#include "engines/dialect.h"

namespace warmroute {

const Dialect& sglang_dialect();

}  // namespace warmroute
