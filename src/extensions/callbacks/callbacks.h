#pragma once

#include <deque>

#include "extensions/callbacks/message.h"
#include "extensions/callbacks/settings.h"
#include "extensions/callbacks/supervisor.h"
#include "lib/async/task_group.h"
#include "server/extension.h"

namespace warmroute {

// Calls the operator's code before and after each request.
class Callbacks final : public Extension, public Filter {
 public:
  Callbacks(CallbackSettings settings, log::Settings logging, const ExtensionHost& host);

  // On the control loop. An empty target switches callbacks off.
  void retarget(std::string target) { supervisor_.retarget(std::move(target)); }

  void attach(Routes& /*routes*/, Proxy& proxy) override { proxy.add_filter(*this); }
  Task<Result<>> prepare(Cancellation& stop) override { return supervisor_.start(stop); }
  Task<> run(Cancellation& stop) override;
  std::optional<std::string> warning() const override { return supervisor_.warning(); }
  void write_metrics(MetricsWriter& out) const override;
  Task<Outcome> handle(const Call& call, Request request, http::ReplyWriter& out,
                       const Rest& rest) override;

 private:
  struct Post;

  Task<Outcome> call_around(const Call& call, Request request, http::ReplyWriter& out,
                            const Rest& rest);
  Task<Result<CallbackAnswer>> ask_before(const Call& call, const CalledRequest& request);
  void queue_post(CalledRequest request, CalledReply reply);
  Task<> send_posts();
  // Gives the body of a 2xx reply. A slow `write` runs on a worker.
  Task<Result<std::string>> deliver(http::Client& client, bool is_slow_to_write,
                                    std::function<std::string()> write, Cancellation* cancellation);

  const CallbackSettings settings_;
  const ExtensionHost& host_;
  // Two budgets, so that long streams cannot use up the memory for messages.
  MemoryBudget reply_memory_;
  MemoryBudget message_memory_;
  CallbackSupervisor supervisor_;

  // Calls after a reply are made from the control loop, so that no client waits for them.
  std::shared_ptr<LoopInbox> control_loop_ = Loop::current().inbox();
  std::deque<std::shared_ptr<Post>> posts_;
  TaskGroup senders_;
  bool has_stopped_ = false;

  Counter passed_, answered_, pre_failed_, delivered_, post_failed_, dropped_;
};

}  // namespace warmroute
