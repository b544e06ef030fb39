#include "app/process.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

namespace warmroute {
namespace {

// The wheel and the tarball carry Debian's OpenSSL, which looks for the roots only in Debian's
// place.
void find_system_roots() {
  constexpr const char* kRedHatRoots = "/etc/pki/tls/certs/ca-bundle.crt";
  if (access("/usr/lib/ssl/certs", F_OK) != 0 && access(kRedHatRoots, R_OK) == 0)
    setenv("SSL_CERT_FILE", kRedHatRoots, /*overwrite=*/0);
}

}  // namespace

void prepare_process() {
  find_system_roots();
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
