#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "fleet/engine.h"
#include "fleet/verdict.h"
#include "lib/net/error.h"
#include "protocol/reply_fields.h"

namespace warmroute {

// How an attempt ended, and in the end how a call did. Nothing works out success for itself.
struct Outcome {
  Verdict verdict = Verdict::inconclusive;
  int status = 0;  // of an attempt, the server's; of a call, the client's. 0 if there was no reply
  std::optional<http::Error> error;  // set if the connection failed or the reply broke off
  Duration retry_after{};            // as the reply asked

  std::shared_ptr<const Engine> engine;  // of the last attempt; null for a provider
  bool relayed = false;                  // the client has a server's reply, or the start of it
  bool model_is_known = false;
  std::string_view policy;  // the name of the one that placed it

  Usage usage;
  uint32_t events = 0;  // of a stream

  bool succeeded() const { return verdict == Verdict::success; }
  // Whether a server gave the whole answer, rather than a cache or a callback.
  bool was_served() const { return succeeded() && relayed; }
  bool has_fault(http::Fault fault) const { return error && error->fault == fault; }
};

// The status to report for a client that has left. The router's error for it reaches nobody, and
// so is reported as nginx does.
constexpr int status_after_leaving(int status) {
  return status == 0 || status >= 500 ? 499 : status;
}

}  // namespace warmroute
