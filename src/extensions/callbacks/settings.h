#pragma once

#include <string>

#include "lib/base/clock.h"
#include "lib/flags/table.h"

namespace warmroute {

struct CallbackSettings {
  std::string target;  // a webhook's URL, or module.instance
  std::string webhook_token;
  std::string python = "python3";
  Duration timeout = std::chrono::seconds(5);
  bool fails_open = false;
  size_t max_reply_bytes = 16 << 20;
  size_t max_memory_bytes = 256 << 20;
  std::string request_rewriter = "noop";
};

inline bool is_webhook(const std::string& target) {
  return target.find("://") != std::string::npos;
}

void add_callbacks_options(flags::Table& table, CallbackSettings& settings);

}  // namespace warmroute
