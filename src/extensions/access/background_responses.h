#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>

#include "fleet/engine.h"
#include "lib/async/loop.h"
#include "lib/async/task_group.h"
#include "lib/http/client.h"
#include "protocol/reply_fields.h"

namespace warmroute {

// An engine generates a background response after its request has been answered. This asks the
// engine about each one until it has ended, so that its key can be charged.
class BackgroundResponses {
 public:
  // Called once, on any thread. The usage is empty if the engine has given none.
  using OnEnd = std::function<void(const Usage& usage, Duration ran_for)>;

  // Make it on the control loop, whose client this is.
  BackgroundResponses(http::Client& client, std::string engine_key)
      : client_(client), engine_key_(std::move(engine_key)) {}

  // Any thread.
  void follow(const Engine& engine, std::string_view response_id, OnEnd on_end);
  // On the control loop, once no request is left.
  Task<> stop();

 private:
  Task<> ask_until_ended(std::string url, OnEnd on_end);

  http::Client& client_;
  const std::string engine_key_;
  const std::shared_ptr<LoopInbox> control_loop_ = Loop::current().inbox();
  TaskGroup tasks_;
  bool has_stopped_ = false;
};

}  // namespace warmroute
