#pragma once

#include "engines/dialect.h"

namespace warmroute {

// As Dialect::start_handshake.
std::unique_ptr<Handshake> start_vllm_handshake(const PrefillTarget& prefill);

}  // namespace warmroute
