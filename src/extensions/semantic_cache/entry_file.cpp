#include "extensions/semantic_cache/entry_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sqlite3.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "lib/base/file.h"
#include "lib/telemetry/log.h"

namespace warmroute::semantic {
namespace {

constexpr const char* kSchema = R"(
  CREATE TABLE IF NOT EXISTS entries (
    id BLOB PRIMARY KEY,
    last_use INTEGER,
    scope BLOB,
    created_unix_ms INTEGER,
    space INTEGER,
    vector BLOB,
    answer TEXT);
  CREATE INDEX IF NOT EXISTS entries_by_use ON entries (last_use);
)";

// Answers are private, and SQLite would let everybody read a new file.
Result<> create_private_file(const std::string& folder, const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) return fail(error.message());
  const int descriptor = ::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (descriptor < 0) return fail(system_error_text(errno));
  close(descriptor);
  return {};
}

void copy_bytes(std::string_view from, std::span<std::byte> to) {
  std::copy_n(reinterpret_cast<const std::byte*>(from.data()), std::min(from.size(), to.size()),
              to.begin());
}

std::span<const std::byte> blob(const Digest& digest) { return digest; }

}  // namespace

Result<std::unique_ptr<EntryFile>> EntryFile::open(const std::string& folder, const Reader& read) {
  const std::string path = folder + "/cache.sqlite";
  const auto unusable = [&](std::string_view cause) {
    return fail(fmt::format("cannot use {}: {}", path, cause));
  };
  for (bool is_first_try = true;; is_first_try = false) {
    if (auto created = create_private_file(folder, path); !created)
      return unusable(created.error());
    std::unique_ptr<EntryFile> file;
    try {
      file = std::make_unique<EntryFile>(path);
      if (auto loaded = file->load(read); !loaded) return unusable(loaded.error());
      return file;
    } catch (const sqlite::Error& error) {
      if (!is_first_try || !file || !file->is_damaged()) return unusable(error.what());
      file.reset();
      log::warning("Moving {0} to {0}.damaged: {1}", path, error.what());
      if (rename(path.c_str(), (path + ".damaged").c_str()) != 0)
        return unusable(system_error_text(errno));
    }
  }
}

bool EntryFile::is_damaged() {
  const int code = sqlite3_errcode(database_.native());
  return code == SQLITE_CORRUPT || code == SQLITE_NOTADB;
}

Result<> EntryFile::load(const Reader& read) {
  // During a rolling restart two routers may have the file open.
  database_.run_script("PRAGMA busy_timeout = 5000");
  const int64_t format = database_.integer("PRAGMA user_version");
  if (format == 0) {
    database_.run_script(
        fmt::format("PRAGMA auto_vacuum = FULL; {} PRAGMA user_version = {}", kSchema, kFormat));
  } else if (format != kFormat) {
    return fail(fmt::format("it has format {}, and this version reads only {}", format, kFormat));
  }
  auto rows = database_.query(
      "SELECT last_use, id, scope, space, vector, answer, created_unix_ms FROM entries "
      "ORDER BY last_use");
  while (rows.step()) {
    auto entry = std::make_shared<Entry>();
    copy_bytes(rows.bytes(1), entry->id);
    copy_bytes(rows.bytes(2), entry->scope);
    entry->embedding = {rows.integer(3), std::vector<float>(rows.bytes(4).size() / sizeof(float))};
    copy_bytes(rows.bytes(4), std::as_writable_bytes(std::span(entry->embedding.values)));
    entry->answer = rows.bytes(5);
    entry->created_unix_ms = rows.integer(6);
    read({std::move(entry), rows.integer(0)});
  }
  return {};
}

Result<> EntryFile::save(const Changes& changes) {
  try {
    database_.transact([&] {
      for (const Digest& id : changes.dropped)
        database_.run("DELETE FROM entries WHERE id = ?", blob(id));
      for (const auto& [entry, last_use] : changes.added) {
        database_.run("REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?, ?)", blob(entry->id),
                      last_use, blob(entry->scope), entry->created_unix_ms, entry->embedding.space,
                      std::as_bytes(std::span(entry->embedding.values)),
                      std::string_view(entry->answer));
      }
      for (const auto& [entry, last_use] : changes.used)
        database_.run("UPDATE entries SET last_use = ? WHERE id = ?", last_use, blob(entry->id));
    });
  } catch (const sqlite::Error& error) {
    return fail(error.what());
  }
  return {};
}

}  // namespace warmroute::semantic
