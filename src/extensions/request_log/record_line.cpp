#include "extensions/request_log/record_line.h"

#include <fmt/format.h>

#include <array>
#include <ctime>

#include "lib/base/text.h"

namespace warmroute {
namespace {

constexpr int64_t kMicrosecondsPerSecond = 1'000'000;

void append_time(std::string& out, int64_t unix_us) {
  thread_local time_t cached_second = -1;
  thread_local std::array<char, 24> cached_text;
  if (const time_t second = unix_us / kMicrosecondsPerSecond; second != cached_second) {
    tm parts{};
    strftime(cached_text.data(), cached_text.size(), "%FT%T.", gmtime_r(&second, &parts));
    cached_second = second;
  }
  const fmt::format_int fraction(kMicrosecondsPerSecond + unix_us % kMicrosecondsPerSecond);
  out.append(R"(,"time":")").append(cached_text.data()).append(fraction.data() + 1, 6) += "Z\"";
}

// Writes each field with a comma before it.
class LineWriter {
 public:
  explicit LineWriter(std::string& out) : out_(out) {}

  void text(std::string_view name, std::string_view value) {
    value.empty() ? void(key(name) += "null") : append_json_string(key(name), value);
  }
  void integer(std::string_view name, std::optional<int64_t> value) {
    if (!value) return text(name, {});
    const fmt::format_int digits(*value);
    key(name).append(digits.data(), digits.size());
  }
  // Whole numbers format several times faster than doubles.
  void seconds(std::string_view name, std::optional<Duration> value) {
    if (!value) return text(name, {});
    const int64_t us = duration_cast<std::chrono::microseconds>(*value).count();
    integer(name, us / kMicrosecondsPerSecond);
    const fmt::format_int fraction(kMicrosecondsPerSecond + us % kMicrosecondsPerSecond);
    (out_ += '.').append(fraction.data() + 1, 6);
  }
  void flag(std::string_view name, bool value) { key(name) += value ? "true" : "false"; }

 private:
  std::string& key(std::string_view name) { return out_.append(",\"").append(name).append("\":"); }

  std::string& out_;
};

}  // namespace

void append_record_line(std::string& out, const RequestRecord& record) {
  append_json_string(out += R"({"id":)", record.id);
  append_time(out, record.unix_us);
  LineWriter writer(out);
  record.write_fields(writer);
  out += "}\n";
}

}  // namespace warmroute
