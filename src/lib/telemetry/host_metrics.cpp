#include "lib/telemetry/host_metrics.h"

#include <sys/resource.h>
#include <sys/statvfs.h>

#include "lib/base/file.h"
#include "lib/base/resources.h"
#include "lib/base/text.h"
#include "lib/telemetry/log.h"

namespace warmroute {
namespace {

// The numbers on the line of a /proc file that starts with `key`.
std::vector<double> numbers_after(const std::string& path, std::string_view key) {
  std::vector<double> numbers;
  const std::string text = read_file(path).value_or("");
  for (std::string_view line : split(text, '\n')) {
    if (!line.starts_with(key)) continue;
    for (std::string_view word : split(line.substr(key.size()), ' ')) {
      if (auto number = parse_real(word)) numbers.push_back(*number);
    }
    break;
  }
  return numbers;
}

double number_after(const std::string& path, std::string_view key) {
  std::vector<double> numbers = numbers_after(path, key);
  return numbers.empty() ? 0 : numbers.front();
}

double percent(double part, double whole) { return whole > 0 ? 100 * part / whole : 0; }

double memory_percent() {
  double total = number_after("/proc/meminfo", "MemTotal:");
  return percent(total - number_after("/proc/meminfo", "MemAvailable:"), total);
}

double disk_percent() {
  struct statvfs disk{};
  if (statvfs("/", &disk) != 0) return 0;
  auto used = static_cast<double>(disk.f_blocks - disk.f_bfree);
  return percent(used, used + static_cast<double>(disk.f_bavail));
}

double process_cpu_seconds() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
         static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

}  // namespace

double HostMetrics::cpu_percent() {
  // user, nice, system, idle, iowait, irq, softirq, steal
  std::vector<double> ticks = numbers_after("/proc/stat", "cpu ");
  ticks.resize(8);
  double all = 0;
  for (double count : ticks) all += count;
  const double busy = all - ticks[3] - ticks[4];
  std::lock_guard lock(mutex_);
  if (all > all_ticks_) {
    cpu_percent_ = percent(busy - busy_ticks_, all - all_ticks_);
    busy_ticks_ = busy;
    all_ticks_ = all;
  }
  return cpu_percent_;
}

void HostMetrics::write_metrics(MetricsWriter& out) {
  out.gauge("router_cpu_usage_percent", "CPU use of the host.").sample({}, cpu_percent());
  out.gauge("router_memory_usage_percent", "Memory use of the host.").sample({}, memory_percent());
  out.gauge("router_disk_usage_percent", "Use of the disk at /.").sample({}, disk_percent());
  out.counter("process_cpu_seconds_total", "CPU time of the router.")
      .sample({}, process_cpu_seconds());
  out.gauge("process_resident_memory_bytes", "Resident memory of the router.")
      .sample({}, static_cast<double>(resident_bytes()));
  out.counter("warmroute_log_lines_dropped_total", "Log lines dropped because the reader was slow.")
      .sample({}, static_cast<double>(log::dropped_lines()));
}

}  // namespace warmroute
