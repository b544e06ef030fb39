#include "app/process.h"

#include <malloc.h>
#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <limits>

#include "lib/base/file.h"
#include "lib/base/text.h"

namespace warmroute {
namespace {

constexpr double kNoLimit = std::numeric_limits<double>::infinity();

// `text` is "quota period". The quota is "max" or -1 where there is no limit.
double cores_in_quota(const std::string& text) {
  std::vector<std::string_view> words = split(text, ' ');
  if (words.size() != 2) return kNoLimit;
  double quota = parse_real(words[0]).value_or(0);
  double period = parse_real(words[1]).value_or(0);
  return quota > 0 && period > 0 ? quota / period : kNoLimit;
}

double cgroup_cores() {
  auto read = [](const std::string& name) {
    return read_file("/sys/fs/cgroup" + name).value_or("");
  };
  double cores =
      cores_in_quota(read("/cpu/cpu.cfs_quota_us") + " " + read("/cpu/cpu.cfs_period_us"));
  // In version 2 any ancestor may hold the limit.
  std::string group;
  const std::string memberships = read_file("/proc/self/cgroup").value_or("");
  for (std::string_view line : split(memberships, '\n')) {
    if (line.starts_with("0::/")) group = line.substr(3);
  }
  for (;; group.resize(group.rfind('/'))) {
    cores = std::min(cores, cores_in_quota(read(group + "/cpu.max")));
    if (group.empty()) return cores;
  }
}

}  // namespace

void prepare_process() {
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);  // a write past the limit on a file's size then only fails
  // Usual bodies reuse the heap without page faults; very large ones go back to the system at once.
  mallopt(M_MMAP_THRESHOLD, 2 << 20);
  mallopt(M_TRIM_THRESHOLD, 8 << 20);
}

size_t connections_that_fit() {
  constexpr rlim_t kOwnDescriptors = 128;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  return (files.rlim_cur - std::min(kOwnDescriptors, files.rlim_cur / 2)) / 2;
}

size_t usable_cores() {
  cpu_set_t allowed;
  double cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  return static_cast<size_t>(std::max(1.0, std::ceil(std::min(cores, cgroup_cores()))));
}

}  // namespace warmroute
