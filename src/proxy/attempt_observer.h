#pragma once

#include <optional>
#include <string_view>

#include "http/error.h"
#include "http/message.h"

namespace warmroute {

// Follows the attempts of one call, which come one after another.
class AttemptObserver {
 public:
  // `fields` will be sent. The client's traceparent and tracestate are not among them.
  virtual void on_attempt(std::string_view server_url, http::Fields& fields) = 0;
  // The status is 0 if no reply came.
  virtual void on_attempt_end(int status, std::optional<http::Fault> fault) = 0;

 protected:
  ~AttemptObserver() = default;
};

}  // namespace warmroute
