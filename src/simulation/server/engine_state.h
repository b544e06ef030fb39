#pragma once

#include <algorithm>
#include <deque>
#include <memory>
#include <string_view>
#include <vector>

#include "lib/async/task_group.h"
#include "simulation/server/event_publisher.h"
#include "simulation/server/faults.h"
#include "simulation/server/freeze.h"
#include "simulation/server/rank.h"
#include "simulation/server/request_log.h"
#include "simulation/server/response_store.h"
#include "simulation/server/settings.h"

namespace warmroute::sim {

// All that an engine's routes read and change.
struct EngineState {
  EngineSettings settings;  // with the port that was really bound
  int64_t started_at_unix_s = 0;
  std::vector<Model> models;  // base models, then adapters
  uint32_t last_lora_id = 0;
  std::vector<std::unique_ptr<EventPublisher>> publishers;  // one per rank, or none
  std::deque<Rank> ranks;
  bool asleep = false;
  Faults faults;
  Freeze freeze;
  RequestLog request_log;
  ResponseStore responses;
  TaskGroup background;
  Wakeup refusal_asked;  // closes the port
  Duration refusal_length{};

  const Model* find_model(std::string_view name) const {
    const auto found = std::ranges::find(models, name, &Model::name);
    return found == models.end() ? nullptr : &*found;
  }
};

}  // namespace warmroute::sim
