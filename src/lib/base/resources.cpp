#include "lib/base/resources.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "lib/base/file.h"
#include "lib/base/text.h"

namespace warmroute {
namespace {

constexpr double kNoLimit = std::numeric_limits<double>::infinity();

std::string text_in(const std::string& path) {
  return std::string(trim(read_file(path).value_or("")));
}

// "max" and -1 stand for no limit.
double limit_in(std::string_view text) {
  const double limit = parse_real(text).value_or(0);
  return limit > 0 ? limit : kNoLimit;
}

// `text` is "quota period".
double cores_in_quota(const std::string& text) {
  const std::vector<std::string_view> words = split(text, ' ');
  return words.size() == 2 ? limit_in(words[0]) / parse_real(words[1]).value_or(1) : kNoLimit;
}

// The folders of this process's cgroup and of its ancestors, any of which may hold the limit.
// Version 1 has a tree for each controller. In a container, only the root of a tree may exist.
std::vector<std::string> cgroup_folders(std::string_view controller) {
  std::vector<std::string> folders;
  const std::string memberships = text_in("/proc/self/cgroup");
  for (std::string_view line : split(memberships, '\n')) {
    const std::vector<std::string_view> fields = split(line, ':');
    if (fields.size() < 3 || !fields[2].starts_with('/')) continue;
    std::string root = "/sys/fs/cgroup";
    if (!fields[1].empty()) {
      if (std::ranges::count(split(fields[1], ','), controller) == 0) continue;
      root.append("/").append(controller);
    }
    for (std::string group(line.substr(line.find('/'))); !group.empty();) {
      folders.push_back(root + group);
      group.resize(group.rfind('/'));
    }
    folders.push_back(root);
  }
  return folders;
}

}  // namespace

size_t usable_cores() {
  cpu_set_t allowed;
  double cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  for (const std::string& folder : cgroup_folders("cpu")) {
    cores = std::min({cores, cores_in_quota(text_in(folder + "/cpu.max")),
                      cores_in_quota(text_in(folder + "/cpu.cfs_quota_us") + " " +
                                     text_in(folder + "/cpu.cfs_period_us"))});
  }
  return static_cast<size_t>(std::max(1.0, std::ceil(cores)));
}

size_t cgroup_memory_limit() {
  constexpr double kUnlimitedInVersion1 = 0x1p62;
  double limit = kNoLimit;
  for (const std::string& folder : cgroup_folders("memory")) {
    limit = std::min({limit, limit_in(text_in(folder + "/memory.max")),
                      limit_in(text_in(folder + "/memory.limit_in_bytes"))});
  }
  return limit < kUnlimitedInVersion1 ? static_cast<size_t>(limit) : 0;
}

size_t resident_bytes() {
  const std::string text = text_in("/proc/self/statm");
  const std::vector<std::string_view> pages = split(text, ' ');
  return pages.size() < 2 ? 0 : parse_integer(pages[1]).value_or(0) * sysconf(_SC_PAGESIZE);
}

}  // namespace warmroute
