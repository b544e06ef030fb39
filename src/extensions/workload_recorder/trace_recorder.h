#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "extensions/workload_recorder/trace_numbering.h"
#include "extensions/workload_recorder/turn_links.h"
#include "lib/base/result.h"
#include "lib/telemetry/metrics.h"
#include "proxy/filter.h"

namespace warmroute {

// Writes a line of a trace for each request that generated text: its time, its lengths and numbers
// for its blocks, and nothing of what it said. A thread of its own does the writing; if that falls
// behind, lines are dropped and counted.
class TraceRecorder : public Filter {
 public:
  // Blocks. Appends to the file, so that a restart loses nothing.
  static Result<std::unique_ptr<TraceRecorder>> open(const std::string& path);
  // Blocks until all is written.
  ~TraceRecorder() override;

  Task<Outcome> handle(const Call& call, Request request, http::ReplyWriter& out,
                       const Rest& rest) override;
  // Any thread.
  void write_metrics(MetricsWriter& out) const;

 private:
  struct Record {
    int64_t unix_ms = 0;
    bool streaming = false;
    std::vector<TextChunk> chunks;
    uint32_t prompt_tokens = 0;
    uint32_t output_tokens = 0;
    int64_t ended_unix_ms = 0;
  };

  TraceRecorder(std::string path, int descriptor);
  void submit(Record record);
  void write_until_stopped();
  void write(const std::vector<Record>& records);

  const std::string path_;
  const int descriptor_;
  BlockNumbering numbering_;
  TurnLinks turns_;
  uint64_t last_turn_id_;
  bool write_failed_ = false;
  Counter written_;
  Counter dropped_;

  std::mutex mutex_;
  std::condition_variable has_work_;
  std::vector<Record> waiting_;
  bool stopping_ = false;
  std::thread writer_;
};

}  // namespace warmroute
