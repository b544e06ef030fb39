#pragma once

#include <memory>
#include <optional>
#include <span>

#include "extensions/batches/catalog.h"
#include "extensions/batches/id_source.h"

namespace warmroute::batches {

// Files and batches on disk, for one thread at a time. Every call blocks. One that returns has
// made its change durable; one that throws may be repeated.
//
// A result is appended to its file and synced. Then one transaction moves that file's recorded
// end and drops the line from those that are left. So a line has one result, whenever the process
// dies.
class Store {
 public:
  // Null while another process has the folder.
  static std::unique_ptr<Store> open(Folder& folder, Duration retention);

  // Its content is on disk already. A lifetime of 0 is the usual retention.
  StoredFile add_file(StoredFile file, int64_t lifetime_s);
  std::optional<StoredFile> find_file(std::string_view owner, std::string_view id);
  // An empty purpose matches all.
  Page<StoredFile> list_files(std::string_view owner, std::string_view purpose,
                              const PageQuery& query);
  // A batch that still needs the content keeps it until its end.
  void delete_file(const StoredFile& file);

  Batch add_batch(Batch batch, int64_t window_s);
  std::optional<Batch> find_batch(std::string_view owner, std::string_view id);
  Page<Batch> list_batches(std::string_view owner, const PageQuery& query);
  int64_t count_unfinished(std::string_view owner);
  // Changes nothing in a batch that is ending or has ended.
  Batch cancel(Batch batch);

  // Oldest first.
  std::vector<Batch> unfinished_batches();
  // Gives the lines whose custom_id an earlier one has. Adding a line again changes nothing.
  std::vector<LineFault> add_lines(int64_t serial, std::span<const Line> lines);
  void accept_input(int64_t serial, int64_t total, std::string_view model = {});
  // The next few without a result.
  std::vector<Line> lines_after(int64_t serial, int64_t number);
  // Skips those that have been recorded before.
  void record(int64_t serial, std::span<const LineResult> results);
  // One step towards the end, in which lines that are left get an error. Gives the batch at the
  // last step.
  std::optional<Batch> wind_up(int64_t serial, std::span<const LineFault> faults);

  // Removes some of what has expired.
  void sweep();

 private:
  Store(Folder& folder, DiskFile lock, Duration retention);

  Batch load(int64_t serial);
  StoredFile stamped(StoredFile file, int64_t lifetime_s);
  void change(const std::function<void()>& work);
  void measure();
  void erase(const StoredFile& file);
  void append(const std::string& disk_name, int64_t& recorded_bytes, std::string_view text);
  void write_off(Batch batch, std::span<const Line> lines);
  Batch finish(Batch batch, std::span<const LineFault> faults);

  Folder& folder_;
  DiskFile lock_;
  sqlite::Database database_;
  const int64_t retention_s_;
  int64_t file_bytes_ = 0;  // on disk, of all rows of `files`
  IdSource ids_;
};

}  // namespace warmroute::batches
