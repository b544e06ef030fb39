#include "extensions/request_log/request_log.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "extensions/request_log/record_line.h"
#include "lib/base/file.h"
#include "lib/base/health_warning.h"
#include "lib/telemetry/log.h"
#include "lib/telemetry/log_sink.h"

namespace warmroute {
namespace {

constexpr std::chrono::milliseconds kWriteInterval{50};

// A pipe without a reader fails at once, rather than hanging.
Result<int> open_to_append(const std::string& path) {
  const int descriptor =
      open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NONBLOCK, 0640);
  if (descriptor < 0)
    return fail("--request-log: cannot open " + path + ": " + system_error_text(errno));
  return descriptor;
}

class RequestLog final : public Extension, RecordObserver {
 public:
  // Shares the log's own writer, so that lines never interleave.
  RequestLog() : sink_(log::standard_output()) {}
  RequestLog(std::string path, int descriptor)
      : path_(std::move(path)),
        descriptor_(descriptor),
        sink_(*new log::Sink(descriptor, kWriteInterval)) {}
  ~RequestLog() override { sink_.flush(); }

  void attach(Routes& /*routes*/, Proxy& proxy) override { proxy.add_record_observer(*this); }
  void on_hangup() override {
    if (!path_.empty()) opener_.submit([this] { reopen(); });
  }

  std::optional<std::string> warning() const override {
    if (const int error = sink_.last_error()) {
      return "the request log cannot be written: " + system_error_text(error);
    }
    return warning_.get();
  }
  void write_metrics(MetricsWriter& out) const override {
    out.counter("warmroute_request_log_dropped_total",
                "Lines of the request log that were lost to a slow reader or a failed write.")
        .sample({}, static_cast<double>(dropped_.value() + sink_.unwritten_lines()));
  }

 private:
  void on_record(const RequestRecord& record) override {
    thread_local std::string line;
    line.clear();
    append_record_line(line, record);
    if (!sink_.append(line)) dropped_.add();
  }

  void reopen() {
    const Result<int> opened = open_to_append(path_);
    if (!opened) {
      log::warning("{}. The earlier file stays in use", opened.error());
      warning_.set("the request log could not be reopened");
      return;
    }
    // This swaps the file between two writes, each of which is of whole lines.
    dup3(*opened, descriptor_, O_CLOEXEC);
    close(*opened);
    warning_.clear();
    log::info("Reopened {}", path_);
  }

  const std::string path_;
  const int descriptor_ = -1;
  log::Sink& sink_;
  Counter dropped_;
  HealthWarning warning_;
  WorkerPool opener_{"request-log", 1, 1};  // last, since its thread uses the others
};

}  // namespace

Result<> check_request_log(const std::string& path) {
  if (path == "-") return {};
  if (access(path.c_str(), F_OK) == 0)
    return open_to_append(path).map([](int file) { close(file); });
  const std::string folder = std::filesystem::path(path).parent_path() / ".";
  if (access(folder.c_str(), W_OK) == 0) return {};
  return fail("--request-log: cannot open " + path + ": " + system_error_text(errno));
}

Result<std::unique_ptr<Extension>> open_request_log(const std::string& path) {
  if (path == "-") return std::make_unique<RequestLog>();
  const Result<int> descriptor = open_to_append(path);
  if (!descriptor) return fail(descriptor.error());
  return std::make_unique<RequestLog>(path, *descriptor);
}

}  // namespace warmroute
