#include "extensions/batches/job.h"

#include <algorithm>

#include "extensions/batches/input.h"
#include "extensions/batches/objects.h"
#include "lib/async/task_group.h"
#include "lib/base/backoff.h"
#include "lib/telemetry/log.h"

namespace warmroute::batches {
namespace {

constexpr size_t kMaxReportedFaults = 100;
// No line starts while more than this waits for the disk. It bounds memory, and the work that a
// crash repeats.
constexpr size_t kMaxUnsavedResults = 256;
constexpr size_t kMaxUnsavedBytes = 1 << 20;

}  // namespace

Task<> Job::run() {
  bool is_valid = batch_.total > 0;
  if (!is_valid) is_valid = co_await validate();
  if (is_valid) {
    TaskGroup saver;
    saver.spawn(save_results());
    co_await send_lines();
    all_sent_ = true;
    may_save_.notify();
    co_await saver.join();
  }
  co_await wind_up();
}

void Job::give_turn() {
  if (!std::exchange(has_turn_, true)) may_send_.notify();
}

void Job::stop() {
  stop_.cancel();
  interruption_.cancel();
}

Task<bool> Job::persist(Cancellation& give_up, std::function<Task<Stored<>>()> step) {
  Backoff backoff(std::chrono::milliseconds(100), std::chrono::seconds(2));
  for (;;) {
    const Stored<> done = co_await step();
    warning_ = done ? "" : done.error().cause;
    if (done || give_up.cancelled()) co_return done.has_value();
    note_delay(warning_);
    co_await sleep_for(backoff.next(), &give_up);
  }
}

Task<bool> Job::persist_in_store(Cancellation& give_up, std::function<void(Store&)> work) {
  return persist(give_up, [this, work = std::move(work)] {
    return parts_.storage.with_store(std::cref(work));
  });
}

void Job::note_delay(std::string_view reason) {
  if (log_limit_.is_due()) log::warning("{} waits: {}", batch_.id, reason);
}

// It goes on in a batch that has been cut short, so that each custom_id gets its result.
Task<bool> Job::validate() {
  InputReader reader(parts_.storage.folder().path_of(batch_.input_disk_name),
                     *find_route(batch_.endpoint), parts_.limits, parts_.sender.known_models());
  int64_t total = 0;
  const auto take_portion = [&]() -> Task<Stored<>> {
    const Slots::Slot slot = co_await parts_.bulk_work.take(stop_);
    if (!slot) co_return Stored<>();
    const InputReader::Place before = reader.place();
    auto portion = co_await parts_.storage.with_disk([&] { return reader.next(); });
    if (!portion) co_return fail(portion.error());
    auto repeats = co_await parts_.storage.with_store(
        [&](Store& store) { return store.add_lines(batch_.serial, portion->lines); });
    if (!repeats) {
      reader.go_back_to(before);
      co_return fail(repeats.error());
    }
    total += std::ssize(portion->lines);
    std::ranges::merge(portion->faults, *repeats, std::back_inserter(faults_), {},
                       &LineFault::number, &LineFault::number);
    co_return Stored<>();
  };
  while (!reader.ended() && faults_.size() < kMaxReportedFaults) {
    if (!co_await persist(interruption_, take_portion) || stop_.cancelled()) co_return false;
  }
  faults_.resize(std::min(faults_.size(), kMaxReportedFaults));
  if (!faults_.empty()) co_return false;
  co_return co_await persist_in_store(
      stop_, [&](Store& store) { store.accept_input(batch_.serial, total, reader.place().model); });
}

Task<> Job::send_lines() {
  TaskGroup open;
  std::vector<Line> lines;
  size_t next = 0;
  while (!interruption_.cancelled()) {
    if (!has_room_for_line()) {
      co_await may_send_.wait(kNever, &interruption_);
    } else if (next < lines.size()) {
      open.spawn(send_line(lines[next++]));
    } else {
      const int64_t last = lines.empty() ? 0 : lines.back().number;
      co_await persist_in_store(
          interruption_, [&](Store& store) { lines = store.lines_after(batch_.serial, last); });
      next = 0;
      if (lines.empty()) break;
    }
  }
  co_await open.join();
}

bool Job::has_room_for_line() const {
  return has_turn_ && open_lines_ < parts_.concurrency && unsaved_.size() < kMaxUnsavedResults &&
         unsaved_bytes_ < kMaxUnsavedBytes;
}

Task<> Job::send_line(Line line) {
  ++open_lines_;
  std::optional<LineResult> result = co_await parts_.sender.send(
      batch_, line, interruption_, [this](std::string_view reason) { note_delay(reason); });
  --open_lines_;
  if (result) {
    unsaved_bytes_ += result->text.size();
    unsaved_.push_back(std::move(*result));
    may_save_.notify();
  }
  may_send_.notify();
}

// What arrives during one commit shares the next.
Task<> Job::save_results() {
  while (!all_sent_ || !unsaved_.empty()) {
    if (unsaved_.empty()) {
      co_await may_save_.wait();
      continue;
    }
    const std::vector<LineResult> results = std::exchange(unsaved_, {});
    unsaved_bytes_ = 0;
    may_send_.notify();
    if (!co_await persist_in_store(stop_,
                                   [&](Store& store) { store.record(batch_.serial, results); })) {
      co_return;
    }
    for (const LineResult& result : results) {
      (result.succeeded ? parts_.completed_lines : parts_.failed_lines).add();
    }
  }
}

Task<> Job::wind_up() {
  std::optional<Batch> ended;
  const auto take_step = [&]() -> Task<Stored<>> {
    const Slots::Slot slot = co_await parts_.bulk_work.take(stop_);
    // Lines that a stop has left are for the next start, and must not be written off.
    if (stop_.cancelled()) co_return Stored<>();
    co_return co_await parts_.storage.with_store(
        [&](Store& store) { ended = store.wind_up(batch_.serial, faults_); });
  };
  while (!ended && !stop_.cancelled()) co_await persist(stop_, take_step);
  if (!ended) co_return;
  log::info("{} is {}: of {} requests, {} completed and {} failed", batch_.id,
            name_of(ended->status), ended->total, ended->completed, ended->failed);
}

}  // namespace warmroute::batches
