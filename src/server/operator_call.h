#pragma once

#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

#include "fleet/snapshot.h"
#include "lib/async/mailbox.h"
#include "lib/async/task.h"
#include "lib/base/result.h"
#include "lib/http/client.h"
#include "protocol/api_error.h"

// What the routes that change engines have in common.
namespace warmroute {

// An admin's request, whose body has been read. It belongs to one serving loop.
struct OperatorCall {
  // Runs `change` on the control loop and waits for it, so that the fleet has changed before the
  // reply goes out. Nothing if the admin left first, so `change` must own what it reads.
  template <class Change, class Value = std::invoke_result_t<Change&>>
  Task<std::optional<Value>> on_control_loop(Change change) const {
    Mailbox<Value> result;
    control_loop.post([change = std::move(change), sender = result.sender()]() mutable {
      sender.send(change());
    });
    co_return co_await result.receive(kNever, &cancellation);
  }

  const http::RequestHead& head;
  std::string_view body;
  std::string_view request_id;
  http::Client& client;
  LoopInbox& control_loop;
  Cancellation& cancellation;
};

// The engine that ?id= names.
Result<const Member*, ApiError> named_engine(const OperatorCall& call, const Snapshot& fleet);

http::Response response_of(ApiError error);

}  // namespace warmroute
