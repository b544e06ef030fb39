#include "extensions/batches/disk_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>

#include "lib/base/file.h"

namespace warmroute::batches {
namespace {

template <class SystemCall>
auto checked(SystemCall call) {
  for (;;) {
    const auto result = call();
    if (result >= 0) return result;
    if (errno != EINTR) throw DiskError(system_error_text(errno));
  }
}

}  // namespace

DiskFile::DiskFile(const std::string& path, int flags)
    : descriptor_(checked([&] { return ::open(path.c_str(), flags | O_CLOEXEC, 0600); })) {}

DiskFile DiskFile::to_read(const std::string& path) { return {path, O_RDONLY}; }

DiskFile DiskFile::to_write(const std::string& path) {
  return {path, O_RDWR | O_CREAT | O_NOFOLLOW};
}

std::string DiskFile::read(int64_t offset, int64_t bytes) const {
  std::string text(bytes, '\0');
  for (int64_t done = 0; done < bytes;) {
    const ssize_t count = checked(
        [&] { return pread(descriptor_.number(), &text[done], bytes - done, offset + done); });
    if (count == 0) throw DiskError("a stored file has been cut short");
    done += count;
  }
  return text;
}

void DiskFile::write(int64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        checked([&] { return pwrite(descriptor_.number(), bytes.data(), bytes.size(), offset); });
    bytes.remove_prefix(count);
    offset += count;
  }
}

void DiskFile::truncate(int64_t bytes) {
  checked([&] { return ftruncate(descriptor_.number(), bytes); });
}

void DiskFile::sync() {
  checked([&] { return fsync(descriptor_.number()); });
}

int64_t DiskFile::size() const {
  struct stat status{};
  checked([&] { return fstat(descriptor_.number(), &status); });
  return status.st_size;
}

bool DiskFile::try_lock() {
  if (flock(descriptor_.number(), LOCK_EX | LOCK_NB) == 0) return true;
  if (errno == EWOULDBLOCK) return false;
  throw DiskError("it cannot be locked: " + system_error_text(errno));
}

}  // namespace warmroute::batches
