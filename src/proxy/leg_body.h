#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "placement/policy.h"
#include "protocol/splice.h"

// How the two bodies of a split request differ from the client's.
namespace warmroute {

// Asks for the prompt to be computed and for one token, not streamed.
void limit_to_prefill(Splice& body, const Request& request, Handoff handoff);

// The decode leg's kv_transfer_params: those in the prefill engine's reply, whole, with that
// engine's host. Nothing if the reply has none.
std::optional<std::string> transfer_params(std::string_view prefill_reply,
                                           std::string_view prefill_host);

}  // namespace warmroute
