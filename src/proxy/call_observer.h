#pragma once

#include <functional>
#include <string_view>

#include "placement/facts.h"
#include "proxy/call.h"

namespace warmroute {

// Follows the attempts of one call, which come one after another, but for the two legs of some
// split requests.
class AttemptObserver {
 public:
  // `headers` will be sent.
  virtual void on_attempt(std::string_view server_url, Stage stage, std::string_view reason,
                          http::Headers& headers) = 0;
  virtual void on_attempt_end(Stage stage, const Outcome& outcome) = 0;

 protected:
  ~AttemptObserver() = default;
};

// Sees every call from start to end, also those that no filter sees: internal calls, those whose
// body is refused, and those about a stored response.
class CallObserver {
 public:
  using Rest = std::function<Task<Outcome>(const Call&)>;

  // Any loop. Awaits `rest` once. To follow the attempts, give it a copy of the call with an
  // AttemptObserver that passes the news on to any earlier one.
  virtual Task<Outcome> observe(const Call& call, const Rest& rest) = 0;

 protected:
  ~CallObserver() = default;
};

}  // namespace warmroute
