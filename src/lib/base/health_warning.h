#pragma once

#include <mutex>
#include <optional>
#include <string>

namespace warmroute {

// A lasting fault, which /health shows. Any thread.
class HealthWarning {
 public:
  // Both return true if the warning changed, so that the caller logs it only once.
  bool set(std::optional<std::string> text) {
    std::lock_guard lock(mutex_);
    text_.swap(text);
    return text != text_;
  }
  bool clear() { return set(std::nullopt); }

  std::optional<std::string> get() const {
    std::lock_guard lock(mutex_);
    return text_;
  }

 private:
  mutable std::mutex mutex_;
  std::optional<std::string> text_;
};

}  // namespace warmroute
