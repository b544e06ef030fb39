#pragma once

#include <functional>
#include <optional>
#include <string>

#include "discovery/kubernetes/api_client.h"
#include "discovery/kubernetes/objects.h"
#include "lib/base/health_warning.h"
#include "lib/base/string_map.h"
#include "lib/telemetry/metrics.h"

namespace warmroute::kubernetes {

struct WatchedSet {
  const Resource& resource;
  std::string namespace_name;
  std::string label_selector;
  uint32_t watch_timeout_s = 0;  // 0 for the usual time

  std::string path(const Resource& of) const;
};

// Keeps a copy of a set of objects, by a list and then a watch. A watch that runs its full time
// is resumed where it ended. Any other end may have lost an event, so a new list follows, and the
// copy stays as it is until that list is whole.
class Watcher {
 public:
  struct Listener {
    std::function<void(const std::string& subject)> on_change;  // added, modified or removed
    std::function<void()> on_listed;  // after the changes that a list made
  };

  Watcher(ApiClient& api, WatchedSet set, Listener listener);

  Task<> run(Cancellation& stop);

  // Lists again at once, with another selector.
  void select(std::string label_selector);

  const StringMap<Object>& objects() const { return objects_; }
  const Object* find(std::string_view name) const;
  bool is_ready(std::string_view subject) const;
  bool has_listed() const { return lists_.value() > 0; }

  // These are for any thread, but for the selector.
  const WatchedSet& set() const { return set_; }
  // Why the copy may be out of date.
  std::optional<std::string> warning() const { return warning_.get(); }
  const Counter& lists() const { return lists_; }
  const Counter& failures() const { return failures_; }

 private:
  Task<> follow(Cancellation& stop);
  Task<Result<>> list_any(Cancellation& stop);
  Task<Result<>> list(Cancellation& stop);
  void replace_objects(StringMap<Object> listed);
  Task<Result<>> watch(Cancellation& stop);
  Result<> apply_whole_lines(std::string& pending, size_t searched);
  Result<> apply_event(std::string_view line);
  std::string target(std::string_view parameters) const;
  void report_failure(std::string_view cause);
  void report_watching();

  ApiClient& api_;
  WatchedSet set_;
  Cancellation* round_ = nullptr;              // ends the present list and its watches
  const Resource* resource_ = &set_.resource;  // or its successor
  Listener listener_;
  StringMap<Object> objects_;
  std::string version_;
  // A watch counts as working only once it delivers an event, not when its headers arrive.
  bool last_watch_was_silent_ = false;
  Counter lists_;
  Counter failures_;
  HealthWarning warning_;
};

}  // namespace warmroute::kubernetes
