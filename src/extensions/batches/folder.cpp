#include "extensions/batches/folder.h"

#include <sys/stat.h>

#include <cerrno>
#include <filesystem>

#include "lib/base/file.h"
#include "lib/base/uuid.h"

namespace warmroute::batches {
namespace {

constexpr std::string_view kUploadPrefix = "upload-";

}  // namespace

std::string Folder::path_of(std::string_view disk_name) const {
  return path_ + "/contents/" + std::string(disk_name);
}

std::string Folder::new_upload_name() { return std::string(kUploadPrefix) + random_uuid(); }

void Folder::create() const {
  std::error_code error;
  std::filesystem::create_directories(path_, error);
  if (error) throw DiskError(error.message());
  if (mkdir(path_of("").c_str(), 0700) != 0 && errno != EEXIST) {
    throw DiskError(system_error_text(errno));
  }
}

void Folder::sync_names() const { DiskFile::to_read(path_of("")).sync(); }

DiskFile Folder::open_whole(std::string_view disk_name, int64_t bytes) const {
  DiskFile content = DiskFile::to_read(path_of(disk_name));
  if (content.size() < bytes) throw DiskError("the file's content has been cut short");
  return content;
}

void Folder::remove(std::string_view disk_name) const {
  if (unlink(path_of(disk_name).c_str()) != 0 && errno != ENOENT) {
    throw DiskError(system_error_text(errno));
  }
}

std::vector<std::string> Folder::upload_names() const {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(path_of(""))) {
    std::string name = entry.path().filename();
    if (name.starts_with(kUploadPrefix)) names.push_back(std::move(name));
  }
  return names;
}

void Folder::require_room(int64_t bytes) const {
  if (bytes > max_bytes_ - used_bytes()) {
    throw DiskError("the storage is full (--file-storage-max-size); delete some files");
  }
}

}  // namespace warmroute::batches
