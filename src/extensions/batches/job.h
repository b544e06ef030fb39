#pragma once

#include <string>
#include <vector>

#include "extensions/batches/line_sender.h"
#include "lib/base/once_a_minute.h"
#include "lib/http/server_limits.h"

namespace warmroute::batches {

// The life of one batch in this process: validate, wait for its turn, run the lines, wind up. It
// starts from wherever the store says that the batch is.
class Job {
 public:
  struct Parts {
    Storage& storage;
    LineSender& sender;
    Slots& bulk_work;  // so that many batches cannot crowd clients out of the store
    const http::ServerLimits& limits;
    size_t concurrency;
    Counter& completed_lines;
    Counter& failed_lines;
  };

  Job(const Parts& parts, Batch batch) : parts_(parts), batch_(std::move(batch)) {}

  // Ends with the batch, or after stop().
  Task<> run();

  void give_turn();
  // For a batch that was cancelled or has expired: the lines that are left get errors.
  void cut_short() { interruption_.cancel(); }
  // The batch stays as it is, for the next start.
  void stop();

  const Batch& batch() const { return batch_; }
  // Why the storage keeps it from going on. Empty if it does not.
  const std::string& warning() const { return warning_; }

 private:
  // Repeats `step` until it works. False if `give_up` has fired and it has just failed.
  Task<bool> persist(Cancellation& give_up, std::function<Task<Stored<>>()> step);
  Task<bool> persist_in_store(Cancellation& give_up, std::function<void(Store&)> work);
  void note_delay(std::string_view reason);

  Task<bool> validate();
  Task<> send_lines();
  Task<> send_line(Line line);
  Task<> save_results();
  bool has_room_for_line() const;
  Task<> wind_up();

  const Parts& parts_;
  const Batch batch_;
  Cancellation interruption_;
  Cancellation stop_;
  bool has_turn_ = false;
  Wakeup may_send_;

  std::vector<LineFault> faults_;
  size_t open_lines_ = 0;
  bool all_sent_ = false;
  std::vector<LineResult> unsaved_;
  size_t unsaved_bytes_ = 0;
  Wakeup may_save_;
  std::string warning_;
  OnceAMinute log_limit_;
};

}  // namespace warmroute::batches
