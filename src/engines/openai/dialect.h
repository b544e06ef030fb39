#pragma once

#include "engines/dialect.h"

namespace warmroute {

const Dialect& openai_dialect();
const Dialect& tensorrt_llm_dialect();

}  // namespace warmroute
