#include "proxy/metrics/traffic.h"

#include "lib/base/text.h"

namespace warmroute {
namespace {

constexpr double kLatencyBounds[] = {0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120};
constexpr double kFirstTokenBounds[] = {0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 30, 60};
constexpr double kTokenGapBounds[] = {0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.25, 0.5, 1, 5};
constexpr double kRouterDelayBounds[] = {0.000025, 0.0001, 0.00025, 0.001, 0.0025, 0.01,
                                         0.025,    0.1,    0.25,    1,     5,      30};

constexpr size_t kMaxUnknownModels = 64;
constexpr size_t kMaxUnknownNameBytes = 256;
constexpr std::string_view kOtherModels = "__other__";

// Two names that are not UTF-8 could be written as the same label.
bool is_fit_for_label(std::string_view name) {
  return name.size() <= kMaxUnknownNameBytes && is_utf8(name);
}

template <class T>
const std::shared_ptr<T>& find_or_make(StringMap<std::shared_ptr<T>>& map, std::string_view name) {
  auto found = map.find(name);
  if (found == map.end()) found = map.emplace(name, std::make_shared<T>()).first;
  return found->second;
}

}  // namespace

ModelTraffic::ModelTraffic() : first_token_s(kFirstTokenBounds), token_gap_s(kTokenGapBounds) {}

ServerTraffic::PerModel::PerModel()
    : success_latency_s(kLatencyBounds), error_latency_s(kLatencyBounds) {}

void ServerTraffic::record_dispatch(TimePoint now) {
  std::lock_guard lock(mutex_);
  ++recent_.at(now).dispatches;
}

void ServerTraffic::record_end(const AttemptRecord& attempt) {
  const double latency_s = to_seconds(attempt.ended_at - attempt.started_at);
  std::lock_guard lock(mutex_);
  ++finished_;
  ++verdicts_[static_cast<size_t>(attempt.verdict)];
  RecentRequests::Sums& sums = recent_.at(attempt.ended_at);
  if (!attempt.fault) sums.latency_s.add(latency_s);
  if (attempt.first_output_at) {
    sums.first_byte_s.add(to_seconds(*attempt.first_output_at - attempt.started_at));
    sums.decoding_s.add(to_seconds(attempt.ended_at - *attempt.first_output_at));
    sums.token_gap_s.add(attempt.token_gap_s.sum, attempt.token_gap_s.count);
  }

  if (attempt.model.empty()) return;
  PerModel& model = *find_or_make(models_, attempt.model);
  model.input_tokens.add(attempt.usage.prompt_tokens.value_or(0));
  model.output_tokens.add(attempt.usage.output_tokens.value_or(0));
  if (attempt.fault && attempt.fault != http::Fault::cancelled) {
    model.faults[static_cast<size_t>(*attempt.fault)].add();
  }
  const bool failed = attempt.verdict != Verdict::success;
  (failed ? model.error_latency_s : model.success_latency_s).observe(latency_s);
}

ServerTraffic::Reading ServerTraffic::read(TimePoint now) const {
  std::lock_guard lock(mutex_);
  return {recent_.total(now), finished_, verdicts_, {models_.begin(), models_.end()}};
}

void ServerTraffic::keep_models(const ModelFilter& keeps) {
  std::lock_guard lock(mutex_);
  std::erase_if(models_, [&](const auto& entry) { return !keeps(entry.first); });
}

Traffic::Traffic(Duration window) : window_(window), router_delay_s_(kRouterDelayBounds) {}

void Traffic::forget_what_is_gone(const ModelFilter& keeps) {
  std::lock_guard lock(mutex_);
  std::erase_if(engines_, [](const auto& entry) { return entry.second.engine.expired(); });
  size_t forgotten = std::erase_if(models_, [&](const auto& entry) { return !keeps(entry.first); });
  if (forgotten == 0) return;
  for (auto& [serial, entry] : engines_) entry.traffic->keep_models(keeps);
}

std::shared_ptr<ServerTraffic> Traffic::of_engine(const Engine& engine) {
  std::lock_guard lock(mutex_);
  EngineEntry& entry = engines_[engine.serial];
  if (!entry.traffic) entry = {engine.weak_from_this(), std::make_shared<ServerTraffic>(window_)};
  return entry.traffic;
}

std::shared_ptr<ServerTraffic> Traffic::of_provider(std::string_view name) {
  std::lock_guard lock(mutex_);
  return providers_.emplace(name, std::make_shared<ServerTraffic>(window_)).first->second;
}

std::shared_ptr<ModelTraffic> Traffic::of_model(std::string_view name) {
  std::lock_guard lock(mutex_);
  if (auto unknown = unknown_models_.find(name); unknown != unknown_models_.end()) {
    models_.insert(unknown_models_.extract(unknown));
  }
  return find_or_make(models_, name);
}

void Traffic::count_unknown_model(std::string_view name) {
  std::lock_guard lock(mutex_);
  bool has_room = unknown_models_.size() < kMaxUnknownModels || unknown_models_.contains(name);
  if (!has_room || !is_fit_for_label(name)) name = kOtherModels;
  find_or_make(models_.contains(name) ? models_ : unknown_models_, name)->incoming.add();
}

std::vector<Traffic::ServerReading> Traffic::read_servers(const Snapshot& snapshot,
                                                          TimePoint now) const {
  std::vector<ServerReading> readings;
  for (const Member& member : snapshot.members) {
    std::shared_ptr<ServerTraffic> traffic;
    {
      std::lock_guard lock(mutex_);
      auto found = engines_.find(member.engine->serial);
      if (found == engines_.end()) continue;
      traffic = found->second.traffic;
    }
    readings.push_back({member.engine, traffic->read(now)});
  }
  return readings;
}

std::map<std::string, ServerTraffic::Reading> Traffic::read_providers(TimePoint now) const {
  std::lock_guard lock(mutex_);
  std::map<std::string, ServerTraffic::Reading> readings;
  for (const auto& [name, traffic] : providers_) readings[name] = traffic->read(now);
  return readings;
}

std::map<std::string, std::shared_ptr<const ModelTraffic>> Traffic::read_models() const {
  std::lock_guard lock(mutex_);
  std::map<std::string, std::shared_ptr<const ModelTraffic>> all(models_.begin(), models_.end());
  all.insert(unknown_models_.begin(), unknown_models_.end());
  return all;
}

}  // namespace warmroute
