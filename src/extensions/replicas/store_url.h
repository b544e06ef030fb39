#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "lib/base/url.h"

namespace warmroute::replicas {

// redis[s]://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE], or the same with valkey[s].
struct StoreUrl {
  Url server;
  std::string user;
  std::string password;
  uint32_t database = 0;

  // The error repeats nothing of the text.
  static Result<StoreUrl> parse(std::string_view text);

  // Without the user and the password.
  std::string shown() const;
};

}  // namespace warmroute::replicas
