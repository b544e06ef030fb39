#include "simulation/replay/modelled_fleet.h"

#include <fmt/core.h>

#include <algorithm>

namespace warmroute::replay {
namespace {

// An engine also caches an answer. A trace shows that text only in the prompt of the next turn.
std::vector<const TraceRequest*> prompts_with_answers(const Trace& trace) {
  std::vector<const TraceRequest*> prompts;
  for (const std::vector<size_t>& followers : followers_of(trace)) {
    const TraceRequest& own = trace.requests[prompts.size()];
    const TraceRequest& next = followers.empty() ? own : trace.requests[followers.front()];
    const size_t shared =
        std::ranges::mismatch(own.block_ids, next.block_ids).in1 - own.block_ids.begin();
    const bool has_answer = shared > 0 && shared >= own.prompt_tokens / trace.block_tokens &&
                            next.prompt_tokens >= own.prompt_tokens + own.output_tokens;
    prompts.push_back(has_answer ? &next : &own);
  }
  return prompts;
}

}  // namespace

class ModelledFleet::Node : public ModelListener {
 public:
  Node(ModelledFleet& fleet, EngineSlot its_slot, const EngineProfile& profile)
      : slot(its_slot), model(profile, *this), fleet_(fleet) {}

  EngineReport report(TimePoint now) const {
    return {.scraped_at = now,
            .running = static_cast<double>(model.running()),
            .waiting = static_cast<double>(model.waiting()),
            .kv_usage = model.kv_usage(),
            .block_tokens = model.profile().block_tokens,
            .kv_capacity_tokens = model.profile().kv_capacity_tokens,
            .adapter_slots = model.profile().adapter_slots};
  }

  const EngineSlot slot;
  ModelledEngine model;
  TimePoint scheduled_at = kNever;  // its other entries in the heap are stale

 private:
  void on_tokens(std::span<const ModelledToken> tokens, TimePoint now) override {
    fleet_.on_tokens_(tokens, now);
  }

  void on_stored(uint64_t id, uint32_t first_block, std::span<const uint64_t> hashes,
                 TimePoint now) override {
    if (!fleet_.publishes_events_) return;
    fleet_.send_signal(now, [this, id, first_block, count = hashes.size()] {
      const TraceRequest& request = *fleet_.with_answers_[id];
      const std::vector<uint64_t> names = block_names(request);
      const StoredBlocks blocks{
          .names = std::span(names).subspan(first_block, count),
          .contents = std::span(request.block_ids).subspan(first_block, count),
          .parent = first_block > 0 ? std::optional(names[first_block - 1]) : std::nullopt,
          .block_tokens = fleet_.trace_.block_tokens};
      for (const View& view : fleet_.views_) view.index->store(view.engine(slot), blocks);
    });
  }

  void on_removed(std::span<const uint64_t> hashes, TimePoint now) override {
    if (!fleet_.publishes_events_) return;
    fleet_.send_signal(now, [this, names = std::vector(hashes.begin(), hashes.end())] {
      for (const View& view : fleet_.views_) view.index->remove(view.engine(slot), names);
    });
  }

  ModelledFleet& fleet_;
};

ModelledFleet::ModelledFleet(const Trace& trace, const Scenario& scenario, Duration scrape_interval,
                             TokenSink on_tokens)
    : trace_(trace),
      with_answers_(prompts_with_answers(trace)),
      prefill_engines_(scenario.prefill_engines),
      signal_delay_(scenario.signal_delay),
      scrape_interval_(scrape_interval),
      on_tokens_(std::move(on_tokens)) {
  for (EngineProfile profile : scenario.engines) {
    profile.block_tokens = trace.block_tokens;
    nodes_.push_back(std::make_unique<Node>(*this, nodes_.size(), profile));
  }
  while (views_.size() < scenario.replicas) views_.push_back(make_view());
}

ModelledFleet::View ModelledFleet::make_view() const {
  auto snapshot = std::make_shared<Snapshot>();
  const ServedModel served{.name = std::string(kModelName)};
  std::vector<Candidate> candidates;
  for (const auto& node : nodes_) {
    const std::string url = fmt::format("http://engine-{:04}", node->slot);
    auto engine = std::make_shared<Engine>(url, url, node->slot);
    // The router has scraped once by the time that traffic starts.
    engine->set_report(node->report({}));
    snapshot->members.push_back(
        {engine, std::make_shared<EngineSpec>(EngineSpec{.url = url, .models = {served}})});
    const std::string_view label = node->slot < prefill_engines_ ? kPrefillLabel : kDecodeLabel;
    candidates.push_back({engine, std::string(prefill_engines_ > 0 ? label : "")});
  }
  FleetModel& model = snapshot->models[served.name];
  model = {.model = served, .candidates = std::make_shared<Candidates>(std::move(candidates))};
  View view{
      snapshot, &model,
      std::make_shared<KvIndex>(KvIndexSettings{.default_block_tokens = trace_.block_tokens})};
  view.index->follow(snapshot);
  return view;
}

ModelledFleet::~ModelledFleet() = default;

void ModelledFleet::publish_kv_events() {
  publishes_events_ = true;
  for (const View& view : views_) {
    for (const auto& node : nodes_) view.index->set_events_live(view.engine(node->slot), true);
  }
}

bool ModelledFleet::send(size_t request, Stage stage, const Engine& engine, TimePoint now) {
  const TraceRequest& asked = trace_.requests[request];
  std::vector<uint64_t> names = block_names(*with_answers_[request]);
  const uint32_t output_tokens = stage == Stage::prefill ? 1 : asked.output_tokens;
  const uint32_t named_tokens =
      asked.prompt_tokens + (with_answers_[request] == &asked ? 0 : output_tokens);
  names.resize(std::min<size_t>(names.size(), named_tokens / trace_.block_tokens));
  Node& node = *nodes_[engine.slot];
  // vLLM's default scheduler ignores priority.
  if (!node.model.add({request, asked.prompt_tokens, output_tokens, 0, std::move(names),
                       asked.adapter, stage == Stage::decode},
                      now)) {
    return false;
  }
  if (node.model.next_event() < node.scheduled_at) schedule(node);
  return true;
}

ModelledEngine& ModelledFleet::engine(EngineSlot slot) { return nodes_[slot]->model; }

void ModelledFleet::run_next_step() {
  std::ranges::pop_heap(steps_, std::greater());
  const auto [now, slot] = steps_.back();
  steps_.pop_back();
  if (nodes_[slot]->scheduled_at != now) return;
  scrape_if_due(now);
  nodes_[slot]->model.advance(now);
  schedule(*nodes_[slot]);
}

void ModelledFleet::deliver_signals(TimePoint now) {
  scrape_if_due(now);
  for (; !signals_.empty() && signals_.front().first <= now; signals_.pop_front()) {
    signals_.front().second();
  }
}

void ModelledFleet::schedule(Node& node) {
  const TimePoint due = node.scheduled_at = node.model.next_event();
  if (due == kNever) return;
  steps_.emplace_back(due, node.slot);
  std::ranges::push_heap(steps_, std::greater());
}

void ModelledFleet::send_signal(TimePoint now, std::function<void()> deliver) {
  signals_.emplace_back(now + signal_delay_, std::move(deliver));
}

// No engine changes between two calls, so only the last scrape that was due matters.
void ModelledFleet::scrape_if_due(TimePoint now) {
  if (now < next_scrape_) return;
  const TimePoint due = now - (now - next_scrape_) % scrape_interval_;
  next_scrape_ = due + scrape_interval_;
  std::vector<EngineReport> reports;
  reports.reserve(nodes_.size());
  for (const auto& node : nodes_) reports.push_back(node->report(due));
  send_signal(due, [this, reports = std::move(reports)] {
    for (const View& view : views_) {
      for (size_t i = 0; i < reports.size(); ++i) view.engine(i).set_report(reports[i]);
    }
  });
}

std::vector<uint64_t> block_names(const TraceRequest& request) {
  std::vector<uint64_t> names = request.block_ids;
  uint64_t previous = 0x243F6A8885A308D3;
  for (uint64_t& name : names) previous = name = chain_hash(previous, name);
  return names;
}

}  // namespace warmroute::replay
