#pragma once

#include <optional>
#include <string_view>

#include "lib/http/message.h"
#include "lib/net/error.h"

namespace warmroute {

// Follows the attempts of one call, which come one after another. A filter that sets one in a call
// passes the news on to the one that it found there, and puts that back afterwards.
class AttemptObserver {
 public:
  // `headers` will be sent.
  virtual void on_attempt(std::string_view server_url, http::Headers& headers) = 0;
  // The status is 0 if no reply came.
  virtual void on_attempt_end(int status, std::optional<http::Fault> fault) = 0;

 protected:
  ~AttemptObserver() = default;
};

}  // namespace warmroute
