#include "extensions/replicas/shared_state.h"

#include <fmt/core.h>

#include "extensions/replicas/owner_archive.h"
#include "extensions/replicas/replica.h"
#include "extensions/replicas/shared_budgets.h"
#include "extensions/replicas/store.h"
#include "fleet/fleet.h"
#include "lib/async/task_group.h"
#include "lib/base/backoff.h"
#include "lib/base/health_warning.h"
#include "lib/base/uuid.h"
#include "lib/telemetry/log.h"
#include "proxy/dispatcher.h"

namespace warmroute {
namespace replicas {
namespace {

using namespace std::chrono_literals;

constexpr Duration kRoleCheckInterval = 1s;

// Keeps the replica connected to the store, on the control loop. No request waits for it.
class SharedState : public Extension {
 public:
  SharedState(std::unique_ptr<Store> store, const ExtensionHost& host,
              std::shared_ptr<KeyRates> rates)
      : fleet_(host.fleet),
        store_(std::move(store)),
        rates_(rates),
        replica_(random_bits(), LoadBoards::of_process(), host.dispatcher.response_owners(),
                 std::move(rates)),
        archive_(store_->prefix(), host.dispatcher.response_owners()) {
    if (rates_) budgets_.emplace(store_->prefix(), rates_->budgets());
  }

  void attach(Routes& /*routes*/, Proxy& /*proxy*/) override {
    fleet_.observe([this](const SharedSnapshot& snapshot) { replica_.follow(*snapshot); });
  }

  Task<> run(Cancellation& stop) override {
    do {
      const Result<> ended = co_await share(stop);
      if (ended || stop.cancelled()) break;
      replica_.go_alone(Clock::now());
      store_->try_next_address();
      is_up_ = false;
      failures_.add();
      set_warning(fmt::format("Cannot use the state store at {}, so this replica works alone: {}",
                              store_->shown_url(), ended.error()));
    } while (co_await sleep_for(backoff_.next(), &stop));
  }

  std::optional<std::string> warning() const override { return warning_.get(); }

  void write_metrics(MetricsWriter& out) const override {
    out.gauge("warmroute_state_store_up",
              "1 while the state store carries this replica's messages.")
        .sample({}, is_up_ ? 1 : 0);
    out.counter("warmroute_state_store_failures_total",
                "Connections to the state store that failed or were lost.")
        .sample({}, failures_);
    replica_.write_metrics(out);
    out.gauge("warmroute_replica_peer_requests", "The other replicas' requests on an engine.");
    const SharedSnapshot fleet = fleet_.snapshot();
    for (const Member& member : fleet->members) {
      out.sample({{"server", member.engine->url}}, member.engine->peers_in_flight());
    }
  }

 private:
  // Until the router stops or the store fails.
  Task<Result<>> share(Cancellation& stop) {
    Result<StoreConnection> subscription = co_await store_->subscribe(stop);
    if (!subscription) co_return fail(subscription.error());
    Result<StoreConnection> commands = co_await store_->connect(stop);
    if (!commands) co_return fail(commands.error());
    replica_.join();
    archive_.begin_reading();

    TaskGroup listening;
    Cancellation& lost = listening.cancellation();
    std::optional<std::string> why_lost;
    listening.spawn(listen(*subscription, lost, why_lost));
    Result<> sent;
    for (bool is_last = false; sent && !is_last && !lost.cancelled();) {
      const Duration since_1970 = std::chrono::system_clock::now().time_since_epoch();
      is_last = !co_await sleep_until(replica_.next_update(Clock::now(), since_1970), &stop);
      sent = co_await send_update(*commands, is_last, lost);
    }
    if (why_lost) sent = fail(*why_lost);
    co_await listening.stop();
    co_return sent;
  }

  // A replica also receives its own updates, which shows that publishing and subscribing work.
  Task<> listen(StoreConnection& subscription, Cancellation& lost,
                std::optional<std::string>& why_lost) {
    for (TimePoint echoed_at = Clock::now(); !lost.cancelled();) {
      const auto message = co_await subscription.receive(echoed_at + kStoreTimeout, lost);
      if (!message) {
        why_lost = message.error();
        lost.cancel();
      } else if (message->items.size() == 3 && replica_.apply(message->items[2], Clock::now())) {
        echoed_at = Clock::now();
        note_working();
      }
    }
  }

  Task<Result<>> send_update(StoreConnection& commands, bool is_last, Cancellation& lost) {
    if (!is_last && Clock::now() >= check_role_at_) {
      check_role_at_ = Clock::now() + kRoleCheckInterval;
      if (Result<> primary = co_await commands.check_primary(lost); !primary) co_return primary;
    }
    Update update = replica_.compose(Clock::now());
    if (is_last) update.occasion = Update::Occasion::leaving;
    if (!update.empty()) {
      StoreCommand publish{"PUBLISH", store_->channel(), encode(update)};
      const auto reply = co_await commands.call(std::move(publish), lost);
      if (!reply) co_return fail(reply.error());
    }
    if (rates_ && rates_->has_budgets) {
      if (Result<> shared = co_await budgets_->exchange(commands, is_last, lost); !shared)
        co_return shared;
    }
    co_return co_await archive_.exchange(commands, update.owners, lost);
  }

  void note_working() {
    backoff_.reset();
    auto lacks = [this](std::string_view what, const std::optional<std::string>& refusal) {
      return refusal ? std::optional(fmt::format("The state store at {} keeps no {}: {}",
                                                 store_->shown_url(), what, *refusal))
                     : std::nullopt;
    };
    set_warning(budgets_ && budgets_->refusal()
                    ? lacks("daily budgets", budgets_->refusal())
                    : lacks("owners of responses for new replicas", archive_.refusal()));
    if (!is_up_.exchange(true)) log::info("Sharing state through {}", store_->shown_url());
  }

  void set_warning(const std::optional<std::string>& warning) {
    if (warning_.set(warning) && warning) log::warning("{}", *warning);
  }

  Fleet& fleet_;
  const std::unique_ptr<Store> store_;
  const std::shared_ptr<KeyRates> rates_;
  std::optional<SharedBudgets> budgets_;
  Replica replica_;
  OwnerArchive archive_;
  Backoff backoff_{100ms, 2s};
  TimePoint check_role_at_;

  std::atomic<bool> is_up_ = false;
  Counter failures_;
  HealthWarning warning_;
};

}  // namespace
}  // namespace replicas

Result<std::unique_ptr<Extension>> open_shared_state(const ReplicaSettings& settings,
                                                     const ExtensionHost& host,
                                                     std::shared_ptr<KeyRates> rates) {
  auto store = replicas::Store::open(settings);
  if (!store) return fail(store.error());
  return std::make_unique<replicas::SharedState>(std::move(*store), host, std::move(rates));
}

}  // namespace warmroute
