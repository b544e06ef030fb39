#include "app/process.h"

#include <sys/resource.h>

#include <algorithm>

#include <csignal>

namespace warmroute {
void prepare_process() {
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);  // a write past the limit on a file's size then only fails
}

size_t descriptors_for_connections() {
  constexpr rlim_t kOwnDescriptors = 128;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  return files.rlim_cur - std::min(kOwnDescriptors, files.rlim_cur / 2);
}

}  // namespace warmroute
