#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "app/demo/tally.h"
#include "lib/async/task.h"
#include "lib/async/wakeup.h"

namespace warmroute::http {
class Client;
}

namespace warmroute::demo {

inline constexpr std::string_view kModel = "demo";
inline constexpr std::string_view kTenantHeader = "x-team";

// One user, who holds chat after chat about a long document until `stop`. The same number gives
// the same chats.
Task<> simulate_user(uint32_t number, http::Client& client, std::string chat_url, Tally& tally,
                     Cancellation& stop);

}  // namespace warmroute::demo
