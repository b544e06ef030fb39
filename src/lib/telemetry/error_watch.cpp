#include "lib/telemetry/error_watch.h"

#include <mutex>

#include "lib/base/invariant.h"

namespace warmroute::log {
namespace {

std::mutex error_watch_mutex;
const ErrorWatch* living_error_watch = nullptr;

}  // namespace

ErrorWatch::ErrorWatch(Listener listener) : listener_(std::move(listener)) {
  std::lock_guard lock(error_watch_mutex);
  INVARIANT(living_error_watch == nullptr);
  living_error_watch = this;
}

ErrorWatch::~ErrorWatch() {
  std::lock_guard lock(error_watch_mutex);
  living_error_watch = nullptr;
}

void ErrorWatch::announce(std::string_view pattern, const std::source_location& where) {
  std::lock_guard lock(error_watch_mutex);
  if (living_error_watch != nullptr) living_error_watch->listener_(pattern, where);
}

}  // namespace warmroute::log
