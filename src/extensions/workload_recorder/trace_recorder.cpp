#include "extensions/workload_recorder/trace_recorder.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <tuple>
#include <utility>

#include "lib/base/file.h"
#include "lib/json/json_builder.h"
#include "lib/telemetry/log.h"

namespace warmroute {
namespace {

constexpr size_t kMaxWaitingRecords = 8192;
constexpr size_t kNumberingBytes = size_t{64} << 20;
constexpr uint32_t kMaxPromptTokens = 1 << 24;

int64_t unix_ms() { return static_cast<int64_t>(unix_seconds() * 1000); }

}  // namespace

Result<std::unique_ptr<TraceRecorder>> TraceRecorder::open(const std::string& path) {
  const int descriptor = ::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
  if (descriptor < 0) {
    return fail(fmt::format("--record-trace: cannot write {}: {}", path, system_error_text(errno)));
  }
  return std::unique_ptr<TraceRecorder>(new TraceRecorder(path, descriptor));
}

// Numbers start from the time, so that those of a later run in the same file are new.
TraceRecorder::TraceRecorder(std::string path, int descriptor)
    : path_(std::move(path)),
      descriptor_(descriptor),
      numbering_(unix_ms() * 1000, kNumberingBytes),
      last_turn_id_(unix_ms() * 1000),
      writer_([this] { write_until_stopped(); }) {}

TraceRecorder::~TraceRecorder() {
  {
    std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  has_work_.notify_one();
  writer_.join();
  ::close(descriptor_);
}

Task<Outcome> TraceRecorder::handle(const Call& call, Request request, http::ReplyWriter& out,
                                    const Rest& rest) {
  Record record{unix_ms(), request.streaming()};
  if (request.route().generates_text) record.chunks = text_chunks(request, call.model);
  Outcome outcome = co_await rest(call, std::move(request), out);
  if (record.chunks.empty() || !outcome.was_served() || !outcome.engine) co_return outcome;
  record.prompt_tokens =
      std::clamp(outcome.usage.prompt_tokens.value_or(record.chunks.back().end / kBytesPerToken),
                 1U, kMaxPromptTokens);
  record.output_tokens = std::max(outcome.usage.output_tokens.value_or(outcome.events), 1U);
  record.ended_unix_ms = unix_ms();
  submit(std::move(record));
  co_return outcome;
}

void TraceRecorder::write_metrics(MetricsWriter& out) const {
  out.counter("warmroute_trace_lines_total", "Lines for the file of --record-trace.");
  out.sample({{"outcome", "written"}}, written_);
  out.sample({{"outcome", "dropped"}}, dropped_);
}

void TraceRecorder::submit(Record record) {
  std::lock_guard lock(mutex_);
  if (waiting_.size() >= kMaxWaitingRecords) return dropped_.add();
  waiting_.push_back(std::move(record));
  has_work_.notify_one();
}

void TraceRecorder::write_until_stopped() {
  while (true) {
    std::unique_lock lock(mutex_);
    has_work_.wait(lock, [this] { return stopping_ || !waiting_.empty(); });
    if (waiting_.empty()) return;
    const std::vector<Record> records = std::exchange(waiting_, {});
    lock.unlock();
    write(records);
  }
}

void TraceRecorder::write(const std::vector<Record>& records) {
  std::string lines;
  for (const Record& record : records) {
    const auto ids = numbering_.number(record.chunks, record.prompt_tokens);
    JsonObjectBuilder line(JsonSpacing::python);
    line.set("timestamp", record.unix_ms).set("input_length", record.prompt_tokens);
    line.set("output_length", record.output_tokens)
        .add("hash_ids", fmt::format("[{}]", fmt::join(ids, ", ")));
    line.set("stream", record.streaming).set("turn_id", ++last_turn_id_);
    if (const auto earlier = turns_.find(record.chunks, record.unix_ms))
      line.set("follows", earlier->id).set("pause", record.unix_ms - earlier->ended_ms);
    turns_.add(record.chunks, {last_turn_id_, record.ended_unix_ms});
    lines += line.take() + '\n';
  }
  const off_t length_before = ::lseek(descriptor_, 0, SEEK_END);
  for (std::string_view rest = lines; !rest.empty();) {
    const ssize_t taken = ::write(descriptor_, rest.data(), rest.size());
    if (taken < 0 && errno == EINTR) continue;
    if (taken < 0) {
      if (!std::exchange(write_failed_, true)) {
        log::error("Cannot write the trace to {}: {}", path_, system_error_text(errno));
      }
      // Half a line would make the whole file unreadable.
      std::ignore = ::ftruncate(descriptor_, length_before);
      return dropped_.add(records.size());
    }
    rest.remove_prefix(taken);
  }
  write_failed_ = false;
  written_.add(records.size());
}

}  // namespace warmroute
