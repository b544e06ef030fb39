#include "extensions/console/traffic_json.h"

#include "extensions/console/json.h"
#include "extensions/console/trouble.h"

namespace warmroute::console {

JsonObjectBuilder endings_json(const Endings& endings) {
  JsonObjectBuilder json;
  json.set("count", endings.count).set("failed", endings.failed).set("refused", endings.refused);
  json.set("p50_s", Figure{endings.first_token_s(0.5)});
  return json.set("p99_s", Figure{endings.first_token_s(0.99)});
}

JsonArrayBuilder traffic_json(const std::vector<TrafficStats::Row>& rows) {
  JsonArrayBuilder array;
  for (const TrafficStats::Row& row : rows) {
    JsonObjectBuilder json;
    json.set("name", row.name).set("target", null_if_empty(row.target));
    json.set("minute", endings_json(row.minute));
    json.set("mean_queue_s", Figure{row.minute.queued_s / row.minute.count});
    array.push(json.set("troubles", troubles_of(row.lately)));
  }
  return array;
}

}  // namespace warmroute::console
