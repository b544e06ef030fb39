#include "discovery/keyed_tasks.h"

namespace warmroute {
namespace {

constexpr Duration kGapBetweenStarts = std::chrono::milliseconds(1);

// A cancelled task still reads its cancellation after its key is gone.
Task<> run_holding(Task<> task, std::shared_ptr<Cancellation> /*stop*/) { co_await task; }

}  // namespace

void KeyedTasks::keep(const std::vector<std::string>& keys, const Start& start) {
  StringMap<std::shared_ptr<Cancellation>> unwanted;
  unwanted.swap(running_);
  Duration first_delay{};
  for (size_t i = 0; i < keys.size(); ++i) {
    if (auto stays = unwanted.extract(keys[i])) {
      running_.insert(std::move(stays));
    } else if (!running_.contains(keys[i])) {
      auto stop = running_[keys[i]] = std::make_shared<Cancellation>();
      tasks_.spawn(run_holding(start(i, first_delay, *stop), stop));
      first_delay += kGapBetweenStarts;
    }
  }
  for (const auto& [key, stop] : unwanted) stop->cancel();
}

Task<> KeyedTasks::stop() {
  keep({}, nullptr);
  co_await tasks_.join();
}

TimePoint next_turn(std::string_view key, Duration interval, TimePoint now) {
  Duration phase(static_cast<Duration::rep>(StringHash{}(key) % interval.count()));
  return now + interval - (now.time_since_epoch() + phase) % interval;
}

}  // namespace warmroute
