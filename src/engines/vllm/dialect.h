#pragma once

#include "engines/dialect.h"

namespace warmroute {

const Dialect& vllm_dialect();

}  // namespace warmroute
