#pragma once

#include <functional>
#include <source_location>
#include <string_view>

namespace warmroute::log {

// Calls its listener for each log::error(), on the thread that logs. It gets the format string
// without its arguments, and so nothing that a client sent. One may live at a time.
class ErrorWatch {
 public:
  // It must not log.
  using Listener = std::function<void(std::string_view pattern, const std::source_location& where)>;

  explicit ErrorWatch(Listener listener);
  ErrorWatch(const ErrorWatch&) = delete;
  ErrorWatch& operator=(const ErrorWatch&) = delete;
  ~ErrorWatch();

  static void announce(std::string_view pattern, const std::source_location& where);

 private:
  Listener listener_;
};

}  // namespace warmroute::log
