#include "extensions/batches/store.h"

#include <fmt/core.h>

#include "extensions/batches/objects.h"
#include "extensions/batches/rows.h"

namespace warmroute::batches {
namespace {

// Keeps each call short, since clients wait for the same thread.
constexpr int64_t kRowsInStep = 500;
constexpr int64_t kBlockBytes = 4096;
constexpr std::string_view kNotInUse =
    " disk_name NOT IN (SELECT input_disk_name FROM batches WHERE ended_at = 0)";

int64_t bytes_on_disk(const StoredFile& file) {
  return (file.bytes + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
}

std::string output_name(const Batch& batch) { return batch.id + "_output.jsonl"; }
std::string error_name(const Batch& batch) { return batch.id + "_error.jsonl"; }

Status final_status(const Batch& batch) {
  if (batch.status == Status::cancelling) return Status::cancelled;
  if (!batch.faults.empty()) return Status::failed;
  return batch.status == Status::in_progress ? Status::completed : Status::expired;
}

}  // namespace

std::unique_ptr<Store> Store::open(Folder& folder, Duration retention) {
  folder.create();
  DiskFile lock = DiskFile::to_write(folder.lock_path());
  if (!lock.try_lock()) return nullptr;
  return std::unique_ptr<Store>(new Store(folder, std::move(lock), retention));
}

Store::Store(Folder& folder, DiskFile lock, Duration retention)
    : folder_(folder),
      lock_(std::move(lock)),
      database_(open_catalog(folder)),
      retention_s_(std::chrono::ceil<std::chrono::seconds>(retention).count()) {
  // Uploads that a crash cut off.
  for (const std::string& name : folder_.upload_names()) {
    if (database_.integer("SELECT 1 FROM files WHERE disk_name = ?", name) == 0) {
      folder_.remove(name);
    }
  }
  for (auto rows = database_.query("SELECT * FROM files"); rows.step();) {
    file_bytes_ += bytes_on_disk(read_file_row(rows));
  }
  for (auto rows = database_.query("SELECT max(id) FROM files UNION SELECT max(id) FROM batches");
       rows.step();) {
    ids_.continue_after(rows.bytes(0));
  }
  measure();
}

StoredFile Store::add_file(StoredFile file, int64_t lifetime_s) {
  file = stamped(std::move(file), lifetime_s);
  insert_file_row(database_, file);
  file_bytes_ += bytes_on_disk(file);
  measure();
  return file;
}

std::optional<StoredFile> Store::find_file(std::string_view owner, std::string_view id) {
  return first_row(database_.query("SELECT * FROM files WHERE owner = ? AND id = ? "
                                   "AND expires_at > ?",
                                   owner, id, unix_now()),
                   read_file_row);
}

Page<StoredFile> Store::list_files(std::string_view owner, std::string_view purpose,
                                   const PageQuery& query) {
  auto rows = database_.query(
      "SELECT * FROM files WHERE owner = ? AND expires_at > ? AND ? IN ('', purpose)" +
          page_clause(query),
      owner, unix_now(), purpose, page_start(query));
  return as_page(all_rows(std::move(rows), read_file_row), query);
}

void Store::delete_file(const StoredFile& file) {
  if (database_.integer("SELECT 1 FROM files WHERE id = ? AND" + std::string(kNotInUse), file.id)) {
    erase(file);
  } else {
    database_.run("UPDATE files SET expires_at = 0 WHERE id = ?", file.id);
  }
}

Batch Store::add_batch(Batch batch, int64_t window_s) {
  folder_.require_room();
  batch.id = ids_.next("batch_");
  batch.created_at = unix_now();
  batch.expires_at = batch.created_at + window_s;
  change([&] { insert_batch_row(database_, batch); });
  return batch;
}

std::optional<Batch> Store::find_batch(std::string_view owner, std::string_view id) {
  return first_row(database_.query("SELECT * FROM batches WHERE owner = ? AND id = ?", owner, id),
                   read_batch_row);
}

Page<Batch> Store::list_batches(std::string_view owner, const PageQuery& query) {
  auto rows = database_.query("SELECT * FROM batches WHERE owner = ?" + page_clause(query), owner,
                              page_start(query));
  return as_page(all_rows(std::move(rows), read_batch_row), query);
}

int64_t Store::count_unfinished(std::string_view owner) {
  return database_.integer(
      "SELECT count(*) FROM batches INDEXED BY batches_by_end WHERE ended_at = 0 AND owner = ?",
      owner);
}

Batch Store::cancel(Batch batch) {
  if (batch.status != Status::validating && batch.status != Status::in_progress) return batch;
  batch.status = Status::cancelling;
  batch.cancelling_at = unix_now();
  update_batch_row(database_, batch);
  return batch;
}

std::vector<Batch> Store::unfinished_batches() {
  return all_rows(database_.query("SELECT * FROM batches WHERE ended_at = 0 ORDER BY serial"),
                  read_batch_row);
}

std::vector<LineFault> Store::add_lines(int64_t serial, std::span<const Line> lines) {
  folder_.require_room();
  std::vector<LineFault> faults;
  change([&] {
    for (const Line& line : lines) {
      const int64_t first = database_.integer(
          "SELECT number FROM lines WHERE batch = ? AND custom_id = ?", serial, line.custom_id);
      if (first == 0) {
        insert_line_row(database_, serial, line);
      } else if (first != line.number) {
        faults.push_back({line.number, "duplicate_custom_id",
                          fmt::format("Line {} has the same 'custom_id'.", first), "custom_id"});
      }
    }
  });
  return faults;
}

void Store::accept_input(int64_t serial, int64_t total, std::string_view model) {
  Batch batch = load(serial);
  batch.total = total;
  batch.model = model;
  if (batch.status == Status::validating) {
    batch.status = Status::in_progress;
    batch.in_progress_at = unix_now();
  }
  update_batch_row(database_, batch);
}

std::vector<Line> Store::lines_after(int64_t serial, int64_t number) {
  return all_rows(
      database_.query("SELECT * FROM lines WHERE batch = ? AND number > ? ORDER BY number LIMIT ?",
                      serial, number, kRowsInStep),
      read_line_row);
}

void Store::record(int64_t serial, std::span<const LineResult> results) {
  Batch batch = load(serial);
  change([&] {
    std::string outputs;
    std::string errors;
    for (const LineResult& result : results) {
      database_.run("DELETE FROM lines WHERE batch = ? AND number = ?", serial, result.number);
      if (database_.integer("SELECT changes()") == 0) continue;
      (result.succeeded ? outputs : errors) += result.text;
      ++(result.succeeded ? batch.completed : batch.failed);
      batch.tokens.input += result.tokens.input;
      batch.tokens.cached += result.tokens.cached;
      batch.tokens.output += result.tokens.output;
      batch.tokens.reasoning += result.tokens.reasoning;
    }
    append(output_name(batch), batch.output_bytes, outputs);
    append(error_name(batch), batch.error_bytes, errors);
    update_batch_row(database_, batch);
  });
}

std::optional<Batch> Store::wind_up(int64_t serial, std::span<const LineFault> faults) {
  Batch batch = load(serial);
  if (batch.ended_at != 0) return batch;
  const std::vector<Line> lines = lines_after(serial, 0);
  if (lines.empty()) return finish(std::move(batch), faults);
  if (batch.total > 0) {
    write_off(std::move(batch), lines);
  } else {
    change([&] {
      database_.run("DELETE FROM lines WHERE batch = ? AND number <= ?", serial,
                    lines.back().number);
    });
  }
  return std::nullopt;
}

void Store::sweep() {
  const int64_t now = unix_now();
  const std::string expired_files =
      fmt::format("SELECT * FROM files WHERE expires_at <= ? AND{} LIMIT ?", kNotInUse);
  for (const StoredFile& file :
       all_rows(database_.query(expired_files, now, kRowsInStep), read_file_row)) {
    erase(file);
  }
  if (retention_s_ == 0) return;
  database_.run(
      "DELETE FROM batches WHERE serial IN"
      "  (SELECT serial FROM batches WHERE ended_at BETWEEN 1 AND ? LIMIT ?)",
      now - retention_s_, kRowsInStep);
  measure();
}

Batch Store::load(int64_t serial) {
  auto batch =
      first_row(database_.query("SELECT * FROM batches WHERE serial = ?", serial), read_batch_row);
  if (!batch) throw DiskError("the batch is gone from the store");
  return std::move(*batch);
}

StoredFile Store::stamped(StoredFile file, int64_t lifetime_s) {
  if (lifetime_s == 0) lifetime_s = retention_s_;
  file.id = ids_.next("file-");
  file.created_at = unix_now();
  file.expires_at = lifetime_s == 0 ? kForEver : file.created_at + lifetime_s;
  return file;
}

void Store::change(const std::function<void()>& work) {
  database_.transact(work);
  measure();
}

// It follows changes that have been made, and so must not make them look failed.
void Store::measure() try {
  folder_.set_recorded_bytes(
      file_bytes_ + database_.integer("PRAGMA page_count") * database_.integer("PRAGMA page_size") +
      database_.integer("SELECT sum(output_bytes + error_bytes) FROM batches WHERE ended_at = 0"));
} catch (const sqlite::Error&) {
  return;
}

// The content goes first: on a full disk, that makes the room for the transaction.
void Store::erase(const StoredFile& file) {
  folder_.remove(file.disk_name);
  database_.run("DELETE FROM files WHERE id = ?", file.id);
  file_bytes_ -= bytes_on_disk(file);
  measure();
}

void Store::append(const std::string& disk_name, int64_t& recorded_bytes, std::string_view text) {
  if (text.empty()) return;
  DiskFile file = DiskFile::to_write(folder_.path_of(disk_name));
  if (file.size() < recorded_bytes) throw DiskError("a file of results has been cut short");
  try {
    file.write(recorded_bytes, text);
  } catch (const DiskError&) {
    // The last free blocks are of more use to the database.
    file.truncate(recorded_bytes);
    throw;
  }
  file.sync();
  if (recorded_bytes == 0) folder_.sync_names();
  recorded_bytes += std::ssize(text);
}

void Store::write_off(Batch batch, std::span<const Line> lines) {
  const bool cancelled = batch.status == Status::cancelling;
  if (batch.status == Status::in_progress) {
    batch.status = Status::finalizing;
    update_batch_row(database_, batch);
  }
  std::vector<LineResult> results;
  results.reserve(lines.size());
  for (const Line& line : lines) {
    results.push_back(result_without_reply(
        batch, line, cancelled ? "batch_cancelled" : "batch_expired",
        cancelled ? "The batch was cancelled before this request had its answer."
                  : "The completion window ended before this request had its answer."));
  }
  record(batch.serial, results);
}

Batch Store::finish(Batch batch, std::span<const LineFault> faults) {
  if (!faults.empty()) batch.faults = to_json(faults);
  batch.status = final_status(batch);
  batch.ended_at = unix_now();
  int64_t published_bytes = 0;
  const auto publish = [&](const std::string& name, int64_t bytes) -> std::string {
    if (bytes == 0) {
      folder_.remove(name);
      return "";
    }
    DiskFile content = DiskFile::to_write(folder_.path_of(name));
    if (content.size() > bytes) content.truncate(bytes);
    const StoredFile file =
        stamped({"", batch.owner, name, name, "batch_output", bytes}, batch.output_lifetime_s);
    insert_file_row(database_, file);
    published_bytes += bytes_on_disk(file);
    return file.id;
  };
  database_.transact([&] {
    batch.output_file_id = publish(output_name(batch), batch.output_bytes);
    batch.error_file_id = publish(error_name(batch), batch.error_bytes);
    update_batch_row(database_, batch);
  });
  file_bytes_ += published_bytes;
  measure();
  return batch;
}

}  // namespace warmroute::batches
