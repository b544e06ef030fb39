#include "extensions/batches/catalog.h"

#include <fmt/core.h>

namespace warmroute::batches {
namespace {

// `lines` holds the requests that have no result yet.
constexpr std::string_view kTables = R"(
  CREATE TABLE files (
    id TEXT PRIMARY KEY, owner TEXT, disk_name TEXT UNIQUE, filename TEXT, purpose TEXT,
    bytes INTEGER, created_at INTEGER, expires_at INTEGER);
  CREATE INDEX files_by_owner ON files (owner, id);
  CREATE INDEX files_by_expiry ON files (expires_at);

  CREATE TABLE batches (
    serial INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT, owner TEXT, credentials_digest BLOB,
    endpoint TEXT, completion_window TEXT, metadata TEXT, input_file_id TEXT, input_disk_name TEXT,
    output_lifetime_s INTEGER, created_at INTEGER, expires_at INTEGER,
    status INTEGER, in_progress_at INTEGER, cancelling_at INTEGER, ended_at INTEGER,
    total INTEGER, completed INTEGER, failed INTEGER,
    input_tokens INTEGER, cached_tokens INTEGER, output_tokens INTEGER, reasoning_tokens INTEGER,
    output_bytes INTEGER, error_bytes INTEGER, output_file_id TEXT, error_file_id TEXT, faults TEXT);
  CREATE UNIQUE INDEX batches_by_owner ON batches (owner, id);
  CREATE INDEX batches_by_end ON batches (ended_at);

  CREATE TABLE lines (
    batch INTEGER, number INTEGER, custom_id TEXT, body_offset INTEGER, body_bytes INTEGER,
    known_model TEXT, PRIMARY KEY (batch, number), UNIQUE (batch, custom_id)) WITHOUT ROWID;
)";

// Fills variables from a row's columns, in order.
class Columns {
 public:
  explicit Columns(const sqlite::Statement& row) : row_(row) {}

  template <class... Targets>
  void into(Targets&... targets) {
    (take(targets), ...);
  }

 private:
  void take(std::string& text) { text = row_.bytes(next_++); }
  template <class Number>
  void take(Number& number) {
    number = static_cast<Number>(row_.integer(next_++));
  }

  const sqlite::Statement& row_;
  int next_ = 0;
};

}  // namespace

sqlite::Database open_catalog(const Folder& folder) {
  // SQLite would let everyone read a file that it creates.
  DiskFile::to_write(folder.database_path());
  sqlite::Database database(folder.database_path());
  // With this the log needs no shared memory, which a full disk or NFS may not give.
  database.run_script("PRAGMA locking_mode = EXCLUSIVE");
  const int64_t version = database.integer("PRAGMA user_version");
  if (version != 0 && version != kFormatVersion) {
    throw DiskError(
        fmt::format("its store has format {}, and this warmroute reads only format {}. "
                    "Run a newer warmroute, or choose another folder",
                    version, kFormatVersion));
  }
  database.run_script(
      "PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY; PRAGMA cache_size = -1024;"
      "PRAGMA wal_autocheckpoint = 256; PRAGMA journal_size_limit = 2097152");
  if (version == 0) {
    database.run_script("PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL");
    database.transact([&] {
      database.run_script(fmt::format("{} PRAGMA user_version = {}", kTables, kFormatVersion));
    });
  }
  // Earlier releases ignore a column at the end, so it needs no new format.
  if (database.integer("SELECT 1 FROM pragma_table_info('batches') WHERE name = 'model'") == 0) {
    database.run_script("ALTER TABLE batches ADD COLUMN model TEXT DEFAULT ''");
  }
  return database;
}

StoredFile read_file_row(const sqlite::Statement& row) {
  StoredFile file;
  Columns(row).into(file.id, file.owner, file.disk_name, file.filename, file.purpose, file.bytes,
                    file.created_at, file.expires_at);
  return file;
}

Batch read_batch_row(const sqlite::Statement& row) {
  Batch batch;
  Columns(row).into(
      batch.serial, batch.id, batch.owner, batch.credentials_digest, batch.endpoint, batch.window,
      batch.metadata, batch.input_file_id, batch.input_disk_name, batch.output_lifetime_s,
      batch.created_at, batch.expires_at, batch.status, batch.in_progress_at, batch.cancelling_at,
      batch.ended_at, batch.total, batch.completed, batch.failed, batch.tokens.input,
      batch.tokens.cached, batch.tokens.output, batch.tokens.reasoning, batch.output_bytes,
      batch.error_bytes, batch.output_file_id, batch.error_file_id, batch.faults, batch.model);
  return batch;
}

Line read_line_row(const sqlite::Statement& row) {
  int64_t batch = 0;
  Line line;
  Columns(row).into(batch, line.number, line.custom_id, line.body_offset, line.body_bytes,
                    line.known_model);
  return line;
}

void insert_line_row(sqlite::Database& database, int64_t serial, const Line& line) {
  database.run("INSERT INTO lines VALUES (?, ?, ?, ?, ?, ?)", serial, line.number, line.custom_id,
               line.body_offset, line.body_bytes, line.known_model);
}

void insert_file_row(sqlite::Database& database, const StoredFile& file) {
  database.run("INSERT INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?)", file.id, file.owner,
               file.disk_name, file.filename, file.purpose, file.bytes, file.created_at,
               file.expires_at);
}

void insert_batch_row(sqlite::Database& database, Batch& batch) {
  database.run(
      "INSERT INTO batches (id, owner, credentials_digest, endpoint, completion_window, metadata,"
      "  input_file_id, input_disk_name, output_lifetime_s, created_at, expires_at)"
      "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      batch.id, batch.owner, std::as_bytes(std::span(batch.credentials_digest)), batch.endpoint,
      batch.window, batch.metadata, batch.input_file_id, batch.input_disk_name,
      batch.output_lifetime_s, batch.created_at, batch.expires_at);
  batch.serial = database.integer("SELECT last_insert_rowid()");
  update_batch_row(database, batch);
}

void update_batch_row(sqlite::Database& database, const Batch& batch) {
  database.run(
      "UPDATE batches SET status = ?, in_progress_at = ?, cancelling_at = ?, ended_at = ?,"
      "  total = ?, completed = ?, failed = ?, input_tokens = ?, cached_tokens = ?,"
      "  output_tokens = ?, reasoning_tokens = ?, output_bytes = ?, error_bytes = ?,"
      "  output_file_id = ?, error_file_id = ?, faults = ?, model = ? WHERE serial = ?",
      static_cast<int64_t>(batch.status), batch.in_progress_at, batch.cancelling_at, batch.ended_at,
      batch.total, batch.completed, batch.failed, batch.tokens.input, batch.tokens.cached,
      batch.tokens.output, batch.tokens.reasoning, batch.output_bytes, batch.error_bytes,
      batch.output_file_id, batch.error_file_id, batch.faults, batch.model, batch.serial);
}

}  // namespace warmroute::batches
