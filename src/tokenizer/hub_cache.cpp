#include "tokenizer/hub_cache.h"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <filesystem>
#include <fstream>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/uuid.h"

namespace warmroute {
namespace {

namespace fs = std::filesystem;

bool is_name(std::string_view name) {
  auto is_allowed = [](unsigned char c) {
    return std::isalnum(c) || c == '-' || c == '_' || c == '.';
  };
  return !name.empty() && name.size() <= 96 && name[0] != '.' &&
         name.find("--") == std::string_view::npos && std::ranges::all_of(name, is_allowed);
}

std::string replace_first(std::string_view text, std::string_view from, std::string_view to) {
  std::string out(text);
  size_t at = out.find(from);
  return at == std::string::npos ? out : out.replace(at, from.size(), to);
}

// Others share the cache, so a file appears whole or not at all.
void write_whole(const fs::path& path, std::string_view content) {
  fs::create_directories(path.parent_path());
  fs::path partial = path.string() + "." + random_uuid() + ".incomplete";
  std::ofstream out(partial, std::ios::binary);
  out << content;
  out.close();
  if (!out) {
    std::error_code cause(errno, std::generic_category());
    fs::remove(partial);
    throw fs::filesystem_error("cannot write", path, cause);
  }
  fs::rename(partial, path);
}

void store_file(const fs::path& file, const fs::path& blob, std::string_view content) {
  if (fs::exists(file)) return;
  if (!is_hub_hash(blob.filename().string())) return write_whole(file, content);
  if (!fs::exists(blob)) write_whole(blob, content);
  fs::create_directories(file.parent_path());
  std::error_code no_link;
  fs::create_symlink(blob.lexically_relative(file.parent_path()), file, no_link);
  if (no_link) write_whole(file, content);
}

}  // namespace

std::optional<std::string> hub_id_of(std::string_view source) {
  constexpr std::string_view kMark = "/models--";
  std::string id(source);
  if (size_t at = source.find(kMark); at != std::string_view::npos) {
    source.remove_prefix(at + kMark.size());
    id = replace_first(source.substr(0, source.find('/')), "--", "/");
  }
  size_t slash = id.find('/');
  bool valid =
      is_name(id.substr(0, slash)) && (slash == std::string::npos || is_name(id.substr(slash + 1)));
  return valid && !id.ends_with(".json") ? std::optional(id) : std::nullopt;
}

bool is_hub_hash(std::string_view text) {
  return (text.size() == 40 || text.size() == 64) &&
         std::ranges::all_of(text, [](char c) { return hex_value(c) >= 0; });
}

HubCache::HubCache(const std::string& cache_folder, std::string_view hub_id)
    : folder_(cache_folder + "/models--" + replace_first(hub_id, "/", "--")) {}

std::string HubCache::commit() const {
  std::string commit(trim(read_file(folder_ + "/refs/main").value_or("")));
  return is_hub_hash(commit) ? commit : "";
}

std::string HubCache::snapshot_folder(const std::string& commit) const {
  return folder_ + "/snapshots/" + commit;
}

Result<> HubCache::store(std::string_view name, const HubFile& file) const try {
  const fs::path folder = folder_;
  if (file.commit.empty()) return {};
  if (file.content.empty()) {
    write_whole(folder / ".no_exist" / file.commit / name, "");
    return {};
  }
  store_file(fs::path(snapshot_folder(file.commit)) / name, folder / "blobs" / file.etag,
             file.content);
  if (commit().empty()) write_whole(folder / "refs/main", file.commit);
  return {};
} catch (const fs::filesystem_error& error) {
  return fail(error.what());
}

bool HubCache::is_noted_missing(const std::string& commit, std::string_view name) const {
  std::error_code unreadable;
  return fs::exists(fs::path(folder_) / ".no_exist" / commit / name, unreadable);
}

}  // namespace warmroute
