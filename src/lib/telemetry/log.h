#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <source_location>
#include <string_view>
#include <type_traits>

// Logging from any thread. A call never blocks: lines wait in a bounded buffer for a writer
// thread, and are dropped and counted if the reader cannot keep up. Control characters in a
// message are escaped, so a client's text cannot forge a line.
namespace warmroute::log {

enum class Level { debug, info, warning, error, critical };
enum class Format { text, json };

struct Settings {
  Level level = Level::info;
  Format format = Format::text;
};

void configure(const Settings& settings);
bool enabled(Level level);
// Blocks, for at most a second, until what was logged has been written.
void flush();
uint64_t dropped_lines();

void write(Level level, std::string_view message,
           const std::source_location& where = std::source_location::current());
void write_formatted(Level level, fmt::string_view pattern, fmt::format_args arguments,
                     const std::source_location& where);

// A checked format string that remembers where it was written.
template <class... Args>
struct LocatedPattern {
  template <class Text>
  consteval LocatedPattern(const Text& text,
                           std::source_location here = std::source_location::current())
      : pattern(text), where(here) {}

  fmt::format_string<const Args&...> pattern;
  std::source_location where;
};

template <Level kLevel>
struct Writer {
  template <class... Args>
  void operator()(LocatedPattern<std::type_identity_t<Args>...> text, const Args&... args) const {
    if (!enabled(kLevel)) return;
    write_formatted(kLevel, text.pattern, fmt::make_format_args(args...), text.where);
  }
};

inline constexpr Writer<Level::debug> debug;
inline constexpr Writer<Level::info> info;
inline constexpr Writer<Level::warning> warning;
inline constexpr Writer<Level::error> error;

}  // namespace warmroute::log
