#include "simulation/replay/simulation.h"

#include <fmt/core.h>

#include <map>
#include <queue>
#include <set>

#include "fleet/availability.h"
#include "placement/policies/prefix_index.h"
#include "placement/queue/scheduler.h"
#include "protocol/request.h"
#include "proxy/blame.h"
#include "proxy/retry_policy.h"
#include "simulation/replay/modelled_fleet.h"
#include "simulation/replay/modelled_store.h"

namespace warmroute::replay {
namespace {

using namespace std::chrono_literals;

constexpr Duration kTimeToFail = 5ms;
// The router's freeze detector does I/O, so replay takes only its delays: the silence after which
// an engine is called frozen, and the time that a request then gets on it.
constexpr Duration kTimeToNoticeFreeze = 4500ms;
constexpr Duration kTimeOnFrozenEngine = 3s;

// Another product's queue has none of this router's bounds.
constexpr QueueSettings kUnboundedQueue{SIZE_MAX, SIZE_MAX, std::chrono::hours(24 * 365), SIZE_MAX};

// Plays the part of the router's dispatcher, and leaves every decision to the code that it uses.
class Simulation {
 public:
  Simulation(const Trace& trace, const Scenario& scenario, const Contender& contender)
      : trace_(trace),
        scenario_(scenario),
        contender_(contender),
        fleet_(trace, scenario, contender.scrape_interval.value_or(scenario.scrape_interval),
               [this](auto tokens, TimePoint now) { relay(tokens, now); }),
        retry_budgets_(scenario.replicas),
        followers_(followers_of(trace)),
        calls_(trace.requests.size()),
        outcomes_(trace.requests.size()) {
    for (const ModelledFleet::View& view : fleet_.views()) {
      PolicyContext context{
          .kv_index = view.index, .load_boards = view.load_boards, .tuning = scenario.tuning};
      context.prefix_index = std::make_shared<PrefixIndex>(context.settings.prefix_index_bytes);
      context.settings.prefill_model_labels = {std::string(kPrefillLabel)};
      context.settings.decode_model_labels = {std::string(kDecodeLabel)};
      const bool needs_rule = contender.is_rival && scenario.prefill_engines > 0;
      schedulers_.push_back(std::make_shared<Scheduler>(
          needs_rule ? make_splitting(contender.policy, scenario.split_rule, context, kModelName)
                     : contender.policy.make(context, kModelName),
          contender.is_rival ? kUnboundedQueue : scenario.queue));
    }
    if (scenario.replicas > 1 && scenario.shares_load) store_.emplace(fleet_.views());
    const PromptNeed need = schedulers_.front()->needs().prompt;
    const bool wants_tokens = need == PromptNeed::tokens || need == PromptNeed::tokens_or_text;
    gives_tokens_ = wants_tokens && (scenario.tokenizer || contender.is_rival);
    gives_text_ =
        need == PromptNeed::text || (need == PromptNeed::tokens_or_text && !gives_tokens_);
    if (gives_tokens_ && scenario.kv_events) fleet_.publish_kv_events();
    schedule_fault();
    schedule_arrivals();
  }

  Result<std::vector<RequestOutcome>> run(const std::function<void(size_t)>& progress) {
    for (size_t arrived = 0; !needs_split_engines_;) {
      const TimePoint arrival = arrivals_.empty() ? kNever : arrivals_.top().first;
      const TimePoint poll_due = polls_.empty() ? kNever : polls_.begin()->first;
      const TimePoint timer_due = timers_.empty() ? kNever : timers_.begin()->first;
      now_ = std::min({arrival, poll_due, timer_due, fleet_.next_step()});
      if (now_ == kNever) return std::move(outcomes_);
      if (store_) store_->advance(now_);
      if (now_ == timer_due) {
        timers_.extract(timers_.begin()).mapped()();
      } else if (now_ == poll_due) {
        poll(polls_.begin()->second);
      } else if (now_ == arrival) {
        const size_t request = arrivals_.top().second;
        arrivals_.pop();
        admit(request);
        if (progress) progress(++arrived);
      } else {
        fleet_.run_next_step();
      }
    }
    return fail(fmt::format("{} needs prefill and decode engines; give --prefill-engines",
                            contender_.policy.name));
  }

 private:
  struct OpenCall {
    std::shared_ptr<RequestFacts> facts;
    RetryPolicy retries;
    TimePoint arrived_at;
    Blame blame;
    std::vector<uint64_t> tried;  // engines, by serial
    std::optional<Ticket> ticket;
    TimePoint polls_at;
    // The present attempt.
    Leg leg;
    Leg decode;  // while `leg` is the prefill of a split request
    TimePoint started_at;
    bool is_trial = false;
    bool has_output = false;
  };

  void schedule_arrivals() {
    std::vector<bool> follows(trace_.requests.size());
    for (size_t request = 0; request < follows.size(); ++request) {
      for (size_t next : followers_[request]) follows[next] = true;
      const double arrival_s = trace_.requests[request].arrival_s / scenario_.speedup;
      if (!follows[request]) arrivals_.emplace(TimePoint(from_seconds(arrival_s)), request);
    }
  }

  size_t replica_of(size_t request) const {
    return chain_hash(chain_hash(1, request), 1) % schedulers_.size();
  }
  Scheduler& scheduler_of(size_t request) const { return *schedulers_[replica_of(request)]; }
  const FleetModel& model_of(size_t request) const {
    return *fleet_.views()[replica_of(request)].model;
  }
  double age_s(size_t request) const { return to_seconds(now_ - calls_[request]->arrived_at); }
  bool streams(size_t request) const {
    return trace_.requests[request].streaming || contender_.always_sees_first_token;
  }

  // There is no max_tokens, which would give the output's length away.
  std::shared_ptr<RequestFacts> describe(size_t request) const {
    const TraceRequest& asked = trace_.requests[request];
    auto facts = std::make_shared<RequestFacts>();
    facts->generates = true;
    facts->streaming = streams(request);
    facts->body_bytes = size_t{asked.prompt_tokens} * kBytesPerToken;
    facts->priority = asked.priority;
    facts->tenant = asked.tenant;
    facts->adapter = asked.adapter;
    facts->goal = scenario_.goal;
    facts->prompt_tokens = asked.prompt_tokens;
    if (gives_tokens_) {
      facts->blocks =
          keys_of_contents(kModelName, trace_.block_tokens, asked.block_ids, asked.prompt_tokens);
    }
    if (gives_text_) {
      uint32_t end = 0;
      for (uint64_t name : block_names(asked)) {
        end = std::min(end + trace_.block_tokens, asked.prompt_tokens);
        facts->text.push_back({name, end * kBytesPerToken});
      }
      if (end < asked.prompt_tokens) {
        facts->text.push_back({chain_hash(1, request), asked.prompt_tokens * kBytesPerToken});
      }
    }
    return facts;
  }

  void admit(size_t request) {
    fleet_.deliver_signals(now_);
    calls_[request] = std::make_unique<OpenCall>(
        OpenCall{describe(request), RetryPolicy({}, &retry_budgets_[replica_of(request)]), now_});
    outcomes_[request].arrived_s = to_seconds(now_.time_since_epoch());
    OpenCall& call = *calls_[request];
    Scheduler& scheduler = scheduler_of(request);
    if (const Candidate* trial = claim_trial(model_of(request), now_)) {
      call.is_trial = true;
      const auto alone = std::make_shared<const Candidates>(std::vector{*trial});
      return send(request, place(request, alone));
    }
    auto admission = scheduler.admit(call.facts, usable_engines(model_of(request), {}), now_);
    if (auto* placement = std::get_if<Placement>(&admission)) {
      return send(request, std::move(*placement));
    }
    call.ticket.emplace(std::get<Ticket>(std::move(admission)));
    call.ticket->on_wake([this, request] { poll_at(request, now_); });
    poll_at(request, now_);
  }

  // A policy that always splits may need engines that are out of service.
  Placement place(size_t request, const SharedCandidates& candidates) {
    const OpenCall& call = *calls_[request];
    Placement placement = scheduler_of(request).place(call.facts, candidates, now_);
    if (placement || scenario_.prefill_engines == 0) return placement;
    return scheduler_of(request).place(call.facts,
                                       usable_engines(model_of(request), call.tried, true), now_);
  }

  void poll_at(size_t request, TimePoint due) {
    polls_.erase({std::exchange(calls_[request]->polls_at, due), request});
    if (due != kNever) polls_.emplace(due, request);
  }

  void poll(size_t request) {
    fleet_.deliver_signals(now_);
    std::optional<Ticket>& ticket = calls_[request]->ticket;
    std::optional<Placement> placement = ticket->poll(usable_engines(model_of(request), {}), now_);
    poll_at(request, placement ? kNever : ticket->next_poll());
    if (!placement) return;
    ticket.reset();
    outcomes_[request].held_s = age_s(request);
    send(request, std::move(*placement));
  }

  void send(size_t request, Placement placement) {
    if (!placement) {
      needs_split_engines_ =
          scenario_.prefill_engines == 0 && placement.error() == Refusal::no_prefill_engine;
      return close(request);
    }
    const bool is_split = outcomes_[request].was_split = static_cast<bool>(placement->prefill);
    if (is_split) calls_[request]->decode = std::move(placement->answer);
    send_leg(request, std::move(is_split ? placement->prefill : placement->answer),
             is_split ? Stage::prefill : Stage::whole);
  }

  void send_leg(size_t request, Leg leg, Stage stage) {
    OpenCall& call = *calls_[request];
    call.leg = std::move(leg);
    call.started_at = now_;
    RequestOutcome& outcome = outcomes_[request];
    outcome.engine = call.leg.engine().slot;
    const Fault& fault = scenario_.fault;
    const bool is_struck = fault.is_on(now_) && outcome.engine == fault.engine;
    outcome.attempts_in_fault += fault.is_on(now_) ? 1 : 0;
    outcome.attempts_on_faulty += is_struck ? 1 : 0;
    const bool is_frozen = is_struck && fault.kind == Fault::Kind::freeze;
    if (const auto failure = is_struck && !is_frozen ? failure_of(fault.kind) : std::nullopt) {
      timers_.emplace(now_ + kTimeToFail, [=, this] { end_attempt(request, *failure); });
    } else if (!fleet_.send(request, stage, call.leg.engine(), now_)) {
      end_attempt(request, {.verdict = Verdict::client_fault, .status = 400});
    } else if (is_frozen) {
      wait_on_frozen_engine(request);
    }
  }

  // A reply has no cached_tokens, which vLLM leaves out unless it is told otherwise.
  void relay(std::span<const ModelledToken> tokens, TimePoint now) {
    for (const ModelledToken& token : tokens) {
      OpenCall& call = *calls_[token.id];
      RequestOutcome& outcome = outcomes_[token.id];
      if (call.decode) {
        outcome.cached_tokens = token.cached_tokens;
        hand_over(token.id);
        continue;
      }
      if (token.count == 1) outcome.first_token_s = age_s(token.id);
      if (call.has_output) {
        call.leg.more_output(1, now);
      } else if (streams(token.id)) {
        call.has_output = true;
        call.blame.on_output(call.leg.engine(), call.started_at, now);
        call.leg.first_output(now);
      }
      if (!token.last) continue;
      outcome.rejected = false;
      outcome.last_token_s = age_s(token.id);
      if (!outcome.was_split) outcome.cached_tokens = token.cached_tokens;
      outcome.loaded_adapter = token.loaded_adapter;
      end_attempt(token.id, {.verdict = Verdict::success,
                             .usage = {.prompt_tokens = trace_.requests[token.id].prompt_tokens,
                                       .output_tokens = token.count}});
    }
  }

  void hand_over(size_t request) {
    fleet_.deliver_signals(now_);
    OpenCall& call = *calls_[request];
    call.blame.on_output(call.leg.engine(), call.started_at, now_);
    call.leg.finish({Verdict::success, trace_.requests[request].prompt_tokens, 1}, now_);
    send_leg(request, std::move(call.decode), Stage::decode);
  }

  void end_attempt(size_t request, Outcome outcome) {
    fleet_.deliver_signals(now_);
    OpenCall& call = *calls_[request];
    call.decode = {};
    outcome.engine = call.leg.engine().shared_from_this();
    outcome.started_at = call.started_at;
    call.leg.finish({outcome.verdict, outcome.usage.prompt_tokens, outcome.usage.output_tokens},
                    now_);
    call.blame.on_end(outcome, now_);
    const auto ruling = call.retries.after(outcome, std::exchange(call.is_trial, false), now_);
    if (ruling == RetryPolicy::Ruling::over_budget) call.blame.clear_suspects(now_);
    if (ruling != RetryPolicy::Ruling::retry) return close(request);
    call.tried.push_back(outcome.engine->serial);
    const SharedCandidates others = usable_engines(model_of(request), call.tried);
    send(request, place(request, others));
  }

  void close(size_t request) {
    calls_[request]->blame.settle(model_of(request), now_);
    calls_[request].reset();
    for (size_t next : followers_[request]) {
      arrivals_.emplace(now_ + from_seconds(trace_.requests[next].pause_s), next);
    }
  }

  // The other kinds of fault act as a request is sent.
  void schedule_fault() {
    const Fault& fault = scenario_.fault;
    if (fault.kind != Fault::Kind::slow && fault.kind != Fault::Kind::freeze) return;
    ModelledEngine& engine = fleet_.engine(fault.engine);
    if (fault.kind == Fault::Kind::slow) {
      const double speed = engine.profile().speed;
      timers_.emplace(fault.from, [&engine, speed] { engine.set_speed(speed / Fault::kSlowdown); });
      timers_.emplace(fault.until, [&engine, speed] { engine.set_speed(speed); });
      return;
    }
    timers_.emplace(fault.from, [&] {
      engine.pause_until(TimePoint(fault.until));
      for (size_t request = 0; request < calls_.size(); ++request) {
        const OpenCall* call = calls_[request].get();
        if (call != nullptr && call->leg && call->leg.engine().slot == fault.engine &&
            !call->has_output) {
          wait_on_frozen_engine(request);
        }
      }
    });
    timers_.emplace(fault.until, [&] {
      for (const ModelledFleet::View& view : fleet_.views()) {
        view.engine(fault.engine).health.restore(now_);
      }
    });
  }

  void wait_on_frozen_engine(size_t request) {
    if (!freeze_noticed_at_) freeze_noticed_at_ = now_ + kTimeToNoticeFreeze;
    const TimePoint due =
        now_ < *freeze_noticed_at_ ? *freeze_noticed_at_ : now_ + kTimeOnFrozenEngine;
    if (!scenario_.fault.is_on(due)) return;
    timers_.emplace(due, [this, request] {
      OpenCall& call = *calls_[request];
      Engine& engine = call.leg.engine();
      if (!engine.health.is_frozen()) engine.health.freeze("it is frozen", now_);
      if (scenario_.engines.size() == 1 || !call.retries.may_leave_frozen_engine()) return;
      fleet_.engine(engine.slot).abort(request);
      end_attempt(request, *failure_of(Fault::Kind::freeze));
    });
  }

  const Trace& trace_;
  const Scenario& scenario_;
  const Contender& contender_;
  ModelledFleet fleet_;
  std::vector<std::shared_ptr<Scheduler>> schedulers_;  // by replica
  std::optional<ModelledStore> store_;
  bool gives_tokens_ = false;
  bool gives_text_ = false;
  bool needs_split_engines_ = false;
  TimePoint now_;
  std::set<std::pair<TimePoint, size_t>> polls_;
  std::multimap<TimePoint, std::function<void()>> timers_;
  std::optional<TimePoint> freeze_noticed_at_;
  std::vector<RetryBudget> retry_budgets_;  // by replica
  const std::vector<std::vector<size_t>> followers_;
  using Arrival = std::pair<TimePoint, size_t>;
  std::priority_queue<Arrival, std::vector<Arrival>, std::greater<>> arrivals_;
  std::vector<std::unique_ptr<OpenCall>> calls_;  // by request; null before and after
  std::vector<RequestOutcome> outcomes_;
};

}  // namespace

Result<std::vector<RequestOutcome>> simulate(const Trace& trace, const Scenario& scenario,
                                             const Contender& contender,
                                             const std::function<void(size_t)>& progress) {
  return Simulation(trace, scenario, contender).run(progress);
}

}  // namespace warmroute::replay
