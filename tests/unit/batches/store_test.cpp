#include "extensions/batches/store.h"

#include "batches/scratch_folder.h"
#include "lib/base/file.h"

namespace warmroute::batches {
namespace {

class StoreTest : public ScratchFolder {
 protected:
  StoreTest() { reopen(); }

  void reopen() {
    store_.reset();
    store_ = Store::open(folder_, std::chrono::hours(1));
  }
  StoredFile add_file() {
    const StoredFile file{.disk_name = Folder::new_upload_name(), .bytes = 5000};
    DiskFile::to_write(folder_.path_of(file.disk_name)).write(0, std::string(file.bytes, 'x'));
    return store_->add_file(file, 0);
  }
  Batch add_running_batch(std::string input_disk_name = "") {
    Batch batch = store_->add_batch({.input_disk_name = std::move(input_disk_name)}, 60);
    store_->add_lines(batch.serial, lines_);
    store_->accept_input(batch.serial, std::ssize(lines_));
    return *store_->find_batch("", batch.id);
  }
  void record(const Batch& batch, int64_t number, bool succeeded, std::string text) {
    const LineResult results[] = {{number, succeeded, std::move(text)}};
    store_->record(batch.serial, results);
  }
  Batch wind_up(const Batch& batch) {
    for (;;) {
      if (auto ended = store_->wind_up(batch.serial, {})) return *ended;
    }
  }
  std::string content_of(const std::string& id) {
    return *read_file(folder_.path_of(store_->find_file("", id)->disk_name));
  }

  const std::vector<Line> lines_{{1, "a"}, {3, "b"}};
  std::unique_ptr<Store> store_;
};

TEST_F(StoreTest, BytesThatWereNeverCommittedDoNotReachTheOutput) {
  const Batch batch = add_running_batch();
  record(batch, 1, true, "one\n");
  DiskFile::to_write(folder_.path_of(batch.id + "_output.jsonl")).write(4, "a longer, torn li");
  DiskFile::to_write(folder_.path_of(batch.id + "_error.jsonl")).write(0, "torn");
  reopen();
  ASSERT_EQ(store_->lines_after(batch.serial, 0).size(), 1);
  record(batch, 3, true, "three\n");
  const Batch ended = wind_up(batch);
  EXPECT_EQ(ended.status, Status::completed);
  EXPECT_EQ(content_of(ended.output_file_id), "one\nthree\n");
  EXPECT_EQ(ended.error_file_id, "");
  EXPECT_FALSE(std::filesystem::exists(folder_.path_of(batch.id + "_error.jsonl")));
}

TEST_F(StoreTest, OnlyTheFirstResultOfALineCounts) {
  const Batch batch = add_running_batch();
  record(batch, 1, true, "first\n");
  record(batch, 1, false, "second\n");
  const Batch now = *store_->find_batch("", batch.id);
  EXPECT_EQ(std::tuple(now.completed, now.failed, now.error_bytes), std::tuple(1, 0, 0));
}

TEST_F(StoreTest, ValidatingAgainFindsOnlyTrueRepeats) {
  const Batch batch = add_running_batch();
  const Line lines[] = {{1, "a"}, {3, "b"}, {4, "a"}};
  const std::vector<LineFault> faults = store_->add_lines(batch.serial, lines);
  ASSERT_EQ(faults.size(), 1);
  EXPECT_EQ(faults[0].number, 4);
  EXPECT_EQ(faults[0].message, "Line 1 has the same 'custom_id'.");
}

TEST_F(StoreTest, ABatchThatWasBeingWrittenOffEndsAsExpiredAfterARestart) {
  const Batch batch = add_running_batch();
  ASSERT_FALSE(store_->wind_up(batch.serial, {}));
  reopen();
  const Batch ended = wind_up(batch);
  EXPECT_EQ(std::pair(ended.status, ended.failed), std::pair(Status::expired, int64_t{2}));
}

TEST_F(StoreTest, ADeletedInputStaysOnDiskUntilItsBatchEnds) {
  const StoredFile file = add_file();
  const Batch batch = add_running_batch(file.disk_name);
  store_->delete_file(file);
  reopen();
  store_->sweep();
  EXPECT_FALSE(store_->find_file("", file.id));
  EXPECT_EQ(folder_.upload_names().size(), 1);
  wind_up(store_->cancel(batch));
  store_->sweep();
  EXPECT_TRUE(folder_.upload_names().empty());
}

TEST_F(StoreTest, CountsItsBytesAlikeBeforeAndAfterARestart) {
  const int64_t empty = folder_.used_bytes();
  const StoredFile file = add_file();
  EXPECT_EQ(folder_.used_bytes(), empty + 8192);
  wind_up(add_running_batch());
  record(add_running_batch(), 1, true, "one\n");
  store_->delete_file(file);
  EXPECT_EQ(folder_.used_bytes(), empty + 4096 + 4);
  reopen();
  EXPECT_EQ(folder_.used_bytes(), empty + 4096 + 4);
}

}  // namespace
}  // namespace warmroute::batches
