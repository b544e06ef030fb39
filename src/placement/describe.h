#pragma once

#include <optional>
#include <string_view>

#include "placement/policy.h"
#include "placement/settings.h"
#include "protocol/request.h"

namespace warmroute {

// The values of the headers that PolicySettings names, if the client sent them.
struct RoutingHeaders {
  std::optional<std::string_view> session;
  std::optional<std::string_view> priority;
};

// Fills in all that a policy needs to know of a request, but for its tokens. `model` is the name
// after aliases.
void fill_facts(RequestFacts& facts, const Request& request, std::string_view model,
                const Needs& needs, const PolicySettings& settings, const RoutingHeaders& headers);

// Adds the request's size in tokens, in answers and, if `needs_context`, in context.
// `first_prompt_tokens` is empty unless that prompt was tokenized whole.
void fill_size(RequestFacts& facts, const Request& request,
               std::optional<size_t> first_prompt_tokens, bool needs_context);

}  // namespace warmroute
