#include "simulation/replay/simulation.h"

#include <fmt/core.h>

#include <set>
#include <unordered_map>

#include "placement/policies/prefix_index.h"
#include "placement/queue/scheduler.h"
#include "protocol/request.h"
#include "simulation/replay/modelled_fleet.h"
#include "simulation/replay/modelled_store.h"

namespace warmroute::replay {
namespace {

// Another product's queue has none of this router's bounds.
constexpr QueueSettings kUnboundedQueue{SIZE_MAX, SIZE_MAX, std::chrono::hours(24 * 365), SIZE_MAX};

// Plays the part of the router's proxy.
class Simulation {
 public:
  Simulation(const Trace& trace, const Scenario& scenario, const Contender& contender)
      : trace_(trace),
        scenario_(scenario),
        contender_(contender),
        fleet_(trace, scenario, contender.scrape_interval.value_or(scenario.scrape_interval),
               [this](auto tokens, TimePoint now) { relay(tokens, now); }),
        legs_(trace.requests.size()),
        outcomes_(trace.requests.size()) {
    for (const ModelledFleet::View& view : fleet_.views()) {
      PolicyContext context{.kv_index = view.index, .load_boards = view.load_boards};
      context.prefix_index = std::make_shared<PrefixIndex>(context.settings.prefix_index_bytes);
      schedulers_.push_back(
          std::make_shared<Scheduler>(contender.policy.make(context, kModelName),
                                      contender.is_rival ? kUnboundedQueue : scenario.queue));
    }
    if (scenario.replicas > 1 && scenario.shares_load) store_.emplace(fleet_.views());
    const PromptNeed need = schedulers_.front()->needs().prompt;
    const bool wants_tokens = need == PromptNeed::tokens || need == PromptNeed::tokens_or_text;
    gives_tokens_ = wants_tokens && (scenario.tokenizer || contender.is_rival);
    gives_text_ =
        need == PromptNeed::text || (need == PromptNeed::tokens_or_text && !gives_tokens_);
    if (gives_tokens_ && scenario.kv_events) fleet_.publish_kv_events();
  }

  Result<std::vector<RequestOutcome>> run(const std::function<void(size_t)>& progress) {
    for (size_t arrived = 0; !needs_split_engines_;) {
      const TimePoint arrival = arrived < trace_.requests.size() ? arrival_of(arrived) : kNever;
      const TimePoint poll_due = polls_.empty() ? kNever : polls_.begin()->first;
      now_ = std::min({arrival, poll_due, fleet_.next_step()});
      if (now_ == kNever) return std::move(outcomes_);
      if (store_) store_->advance(now_);
      if (now_ == poll_due) {
        poll(polls_.begin()->second);
      } else if (now_ == arrival) {
        admit(arrived++);
        if (progress) progress(arrived);
      } else {
        fleet_.run_next_step();
      }
    }
    return fail(fmt::format("{} needs prefill and decode engines, which replay does not model",
                            contender_.policy.name));
  }

 private:
  struct Held {
    Ticket ticket;
    TimePoint polls_at;
  };

  TimePoint arrival_of(size_t request) const {
    return TimePoint(from_seconds(trace_.requests[request].arrival_s / scenario_.speedup));
  }
  size_t replica_of(size_t request) const {
    return chain_hash(chain_hash(1, request), 1) % schedulers_.size();
  }
  const SharedCandidates& candidates_for(size_t request) const {
    return fleet_.views()[replica_of(request)].candidates;
  }
  double age_s(size_t request) const { return to_seconds(now_ - arrival_of(request)); }
  bool streams(size_t request) const {
    return trace_.requests[request].streaming || contender_.always_sees_first_token;
  }

  // There is no max_tokens, which would give the output's length away.
  std::shared_ptr<RequestFacts> describe(size_t request) const {
    const TraceRequest& asked = trace_.requests[request];
    auto facts = std::make_shared<RequestFacts>();
    facts->splittable = true;
    facts->streaming = streams(request);
    facts->body_bytes = size_t{asked.prompt_tokens} * kBytesPerToken;
    facts->priority = asked.priority;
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
    auto admission =
        schedulers_[replica_of(request)]->admit(describe(request), candidates_for(request), now_);
    if (auto* placement = std::get_if<Placement>(&admission)) return send(request, *placement);
    Held& held = held_.emplace(request, Held{std::get<Ticket>(std::move(admission))}).first->second;
    held.ticket.on_wake([this, request] { poll_at(request, now_); });
    poll_at(request, now_);
  }

  void poll_at(size_t request, TimePoint due) {
    TimePoint& polls_at = held_.at(request).polls_at;
    polls_.erase({polls_at, request});
    polls_at = due;
    if (due != kNever) polls_.emplace(due, request);
  }

  void poll(size_t request) {
    fleet_.deliver_signals(now_);
    Ticket& ticket = held_.at(request).ticket;
    std::optional<Placement> placement = ticket.poll(candidates_for(request), now_);
    poll_at(request, placement ? kNever : ticket.next_poll());
    if (!placement) return;
    held_.erase(request);
    outcomes_[request].held_s = age_s(request);
    send(request, *placement);
  }

  void send(size_t request, Placement& placement) {
    if (!placement) {
      needs_split_engines_ = placement.error() == Refusal::no_prefill_engine ||
                             placement.error() == Refusal::no_decode_engine;
      return;
    }
    Leg& leg = legs_[request] = std::move(placement->answer);
    outcomes_[request].engine = leg.engine().slot;
    outcomes_[request].rejected = !fleet_.send(request, leg.engine(), now_);
    if (outcomes_[request].rejected) leg.finish({}, now_);
  }

  void relay(std::span<const ModelledToken> tokens, TimePoint now) {
    for (const ModelledToken& token : tokens) {
      Leg& leg = legs_[token.id];
      if (token.count == 1) outcomes_[token.id].first_token_s = age_s(token.id);
      if (streams(token.id)) token.count == 1 ? leg.first_output(now) : leg.more_output(1, now);
      if (token.last) finish(token);
    }
  }

  // The reply has no cached_tokens, which vLLM leaves out unless it is told otherwise.
  void finish(const ModelledToken& token) {
    fleet_.deliver_signals(now_);
    outcomes_[token.id].last_token_s = age_s(token.id);
    outcomes_[token.id].cached_tokens = token.cached_tokens;
    legs_[token.id].finish({Verdict::success, trace_.requests[token.id].prompt_tokens, token.count},
                           now_);
    legs_[token.id] = {};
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
  std::unordered_map<size_t, Held> held_;
  std::vector<Leg> legs_;
  std::vector<RequestOutcome> outcomes_;
};

}  // namespace

Result<std::vector<RequestOutcome>> simulate(const Trace& trace, const Scenario& scenario,
                                             const Contender& contender,
                                             const std::function<void(size_t)>& progress) {
  return Simulation(trace, scenario, contender).run(progress);
}

}  // namespace warmroute::replay
