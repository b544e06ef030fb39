#include "simulation/server/faults.h"

#include <algorithm>
#include <utility>

#include "lib/async/wakeup.h"
#include "lib/base/text.h"
#include "lib/http/exchange.h"
#include "protocol/api_error.h"

namespace warmroute::sim {
namespace {

constexpr size_t kMaxArmed = 64;
constexpr double kLongestSeconds = 86'400;
constexpr double kLargestFactor = 1000;
constexpr std::string_view kGarbage = "\x01\xff<html>neither JSON nor an event";

constexpr std::pair<std::string_view, Fault::Kind> kKinds[] = {
    {"status", Fault::Kind::status},
    {"error_event", Fault::Kind::error_event},
    {"abort", Fault::Kind::abort},
    {"stall", Fault::Kind::stall},
    {"reset", Fault::Kind::reset},
    {"garbage", Fault::Kind::garbage},
    {"delay", Fault::Kind::delay},
    {"freeze", Fault::Kind::freeze},
    {"freeze_process", Fault::Kind::freeze_process},
    {"slow", Fault::Kind::slow},
    {"refuse", Fault::Kind::refuse},
    {"drop_events", Fault::Kind::drop_events},
};

// False if the member is unknown or its value will not do.
bool read_member(const JsonMember& member, Fault& fault) {
  const auto& [key, value] = member;
  const int64_t whole = value.integer().value_or(-1);
  if (key.equals("path")) {
    fault.path = value.string().value_or("");
    return fault.path.starts_with('/');
  }
  if (key.equals("count")) {
    fault.count = whole;
    return whole > 0;
  }
  if (key.equals("status")) {
    fault.status = static_cast<int>(whole);
    return whole >= 400 && whole <= 599;
  }
  if (key.equals("after_tokens")) {
    fault.after_tokens = whole;
    return whole >= 0;
  }
  if (key.equals("factor")) {
    fault.factor = value.number().value_or(0);
    return fault.factor >= 1 && fault.factor <= kLargestFactor;
  }
  if (key.equals("seconds")) {
    const double seconds = value.number().value_or(-1);
    const bool in_range = seconds >= 0 && seconds <= kLongestSeconds;
    if (in_range) fault.duration = from_seconds(seconds);
    return in_range;
  }
  return key.equals("kind");
}

// Each API reports an error in its own way, as vLLM's do.
Task<> send_error(int status, http::Exchange& exchange, bool reply_started) {
  const std::string_view type = status == 503 ? "Service Unavailable" : "InternalServerError";
  const std::string_view message = "This fault was asked for.";
  const std::string_view path = exchange.head().path;
  std::string body = openai_error(status, type, message).body;
  if (path == "/v1/messages") {
    body = R"({"type":"error","error":{"type":)" +
           json_string(reply_started ? "internal_error" : type) + R"(,"message":)" +
           json_string(message) + "}}";
  }
  if (!reply_started) {
    co_await exchange.respond({.status = status, .body = std::move(body)});
  } else if (path == "/v1/messages") {
    co_await exchange.finish("event: error\ndata: " + body + "\n\n");
  } else if (path == "/v1/responses") {
    exchange.abort();
  } else {
    co_await exchange.finish("data: " + body + "\n\ndata: [DONE]\n\n");
  }
}

}  // namespace

Result<Fault> Fault::parse(const JsonView& body) {
  const auto* named = std::ranges::find_if(
      kKinds, [&](const auto& entry) { return body["kind"].equals(entry.first); });
  if (named == std::end(kKinds)) {
    std::string message = "`kind` must be one of:";
    for (const auto& [name, kind] : kKinds) message.append(" ").append(name);
    return fail(std::move(message));
  }
  Fault fault{.kind = named->second};
  if (fault.kind == Fault::Kind::status) fault.status = 503;
  for (const JsonMember& member : body.members()) {
    if (!read_member(member, fault)) {
      return fail("`" + std::string(member.key.escaped()) +
                  "` is not a member of a fault, or its value is out of range.");
    }
  }
  return fault;
}

bool Faults::add(Fault fault) {
  if (armed_.size() == kMaxArmed) return false;
  armed_.push_back(std::move(fault));
  return true;
}

std::optional<Fault> Faults::take(std::string_view path, bool uses_model) {
  const auto found = std::ranges::find_if(armed_, [&](const Fault& fault) {
    return fault.path.empty() ? uses_model : path.starts_with(fault.path);
  });
  if (found == armed_.end()) return std::nullopt;
  Fault fault = *found;
  if (found->count && --*found->count == 0) armed_.erase(found);
  return fault;
}

Task<bool> strike(const Fault& fault, http::Exchange& exchange, bool reply_started) {
  switch (fault.kind) {
    case Fault::Kind::delay:
      co_return co_await sleep_for(fault.duration, &exchange.cancellation());
    case Fault::Kind::stall:
      co_await sleep_until(kNever, &exchange.cancellation());
      break;
    case Fault::Kind::status:
    case Fault::Kind::error_event:
    case Fault::Kind::abort:  // only on a route that has no answer to cut short
      co_await send_error(fault.status, exchange, reply_started);
      break;
    case Fault::Kind::garbage:
      if (reply_started) {
        co_await exchange.finish(kGarbage);
      } else {
        co_await exchange.respond({.body = std::string(kGarbage)});
      }
      break;
    default:
      exchange.abort(/*reset=*/true);
  }
  co_return false;
}

}  // namespace warmroute::sim
