#pragma once

#include "engines/dialect.h"

namespace warmroute {

const Dialect& llama_cpp_dialect();

}  // namespace warmroute
