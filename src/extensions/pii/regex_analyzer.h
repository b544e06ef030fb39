#pragma once

#include <memory>
#include <span>

#include "extensions/pii/analyzer.h"

namespace warmroute::pii {

Result<std::unique_ptr<Analyzer>> open_regex_analyzer(std::span<const Type> types,
                                                      WorkerPool& workers);

}  // namespace warmroute::pii
