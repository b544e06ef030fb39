#include "lib/telemetry/log.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <ctime>
#include <string>

#include "lib/base/text.h"
#include "lib/json/json_builder.h"
#include "lib/telemetry/error_watch.h"
#include "lib/telemetry/log_sink.h"

namespace warmroute::log {
namespace {

constexpr size_t kMaxMessageBytes = 16 << 10;
constexpr std::string_view kLevelNames[] = {"DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"};
constexpr std::string_view kLevelColours[] = {"\x1b[36m", "\x1b[32m", "\x1b[33m", "\x1b[31m",
                                              "\x1b[1;31m"};

std::atomic<Level> lowest_level = Level::info;
std::atomic<Format> line_format = Format::text;
std::atomic<uint64_t> dropped = 0;

struct Output {
  explicit Output(int descriptor) : sink(*new Sink(descriptor)), coloured(isatty(descriptor)) {}
  Sink& sink;
  bool coloured;
};

Output& output_for(Level level) {
  static Output out(STDOUT_FILENO);
  static Output err(STDERR_FILENO);
  [[maybe_unused]] static const int flush_at_exit = std::atexit(flush);
  return level <= Level::info ? out : err;
}

void append_timestamp(std::string& line) {
  thread_local time_t cached_second = 0;
  thread_local char cached_text[24];
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  if (now.tv_sec != cached_second) {
    tm local{};
    strftime(cached_text, sizeof cached_text, "%F %T,", localtime_r(&now.tv_sec, &local));
    cached_second = now.tv_sec;
  }
  line += cached_text;
  // The leading 1 keeps the zeros of the milliseconds.
  line.append(fmt::format_int(1000 + now.tv_nsec / 1000000).data() + 1, 3);
}

void append_printable(std::string& line, std::string_view text) {
  unsigned char unusual = 0;
  for (unsigned char c : text) unusual |= static_cast<unsigned char>(c < ' ' || c > '~');
  if (unusual == 0) {
    line += text;
    return;
  }
  while (!text.empty()) {
    auto c = static_cast<unsigned char>(text[0]);
    size_t length = c < ' ' || c == 0x7f ? 0 : utf8_character_length(text);
    line += length > 0 ? std::string(text.substr(0, length)) : fmt::format("\\x{:02x}", c);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
}

// "src/proxy/relay.cpp" logs as the file "relay.cpp" of the logger "warmroute.proxy".
struct Origin {
  explicit Origin(const std::source_location& where) : line_number(where.line()) {
    std::string_view path = where.file_name();
    size_t slash = path.rfind('/');
    file = path.substr(slash + 1);
    path = path.substr(0, slash);
    folder = path.substr(path.rfind('/') + 1);
  }
  std::string_view file;
  std::string_view folder;
  fmt::format_int line_number;
};

void append_text_line(std::string& line, Level level, std::string_view message,
                      const Origin& origin, bool coloured) {
  if (coloured) line += kLevelColours[static_cast<int>(level)];
  line += '[';
  append_timestamp(line);
  line.append("] ")
      .append(kLevelNames[static_cast<int>(level)])
      .append(coloured ? ":\x1b[0m " : ": ");
  append_printable(line, message);
  line.append(" (").append(origin.file).append(":").append(origin.line_number.c_str());
  line.append(":warmroute.").append(origin.folder).append(")\n");
}

void write_json_line(std::string& line, Level level, std::string_view message,
                     const Origin& origin) {
  append_timestamp(line);
  JsonObjectBuilder json(JsonSpacing::python);
  json.set("timestamp", line).set("level", kLevelNames[static_cast<int>(level)]);
  json.set("logger", "warmroute." + std::string(origin.folder)).set("message", message);
  line = json.set("filename", origin.file).add("lineno", origin.line_number.c_str()).take();
  line += '\n';
}

}  // namespace

void configure(const Settings& settings) {
  lowest_level = settings.level;
  line_format = settings.format;
}

bool enabled(Level level) { return level >= lowest_level.load(std::memory_order_relaxed); }

Sink& standard_output() { return output_for(Level::info).sink; }

void flush() {
  output_for(Level::error).sink.flush();
  output_for(Level::info).sink.flush();
}

uint64_t dropped_lines() { return dropped; }

void write(Level level, std::string_view message, const std::source_location& where) {
  if (!enabled(level)) return;
  Output& output = output_for(level);
  message = message.substr(0, kMaxMessageBytes);
  thread_local std::string line;
  line.clear();
  if (line_format == Format::json) {
    write_json_line(line, level, message, Origin(where));
  } else {
    append_text_line(line, level, message, Origin(where), output.coloured);
  }
  if (!output.sink.append(line)) ++dropped;
}

void write_formatted(Level level, fmt::string_view pattern, fmt::format_args arguments,
                     const std::source_location& where) {
  fmt::memory_buffer message;
  fmt::vformat_to(fmt::appender(message), pattern, arguments);
  write(level, {message.data(), message.size()}, where);
  if (level == Level::error) ErrorWatch::announce({pattern.data(), pattern.size()}, where);
}

}  // namespace warmroute::log
