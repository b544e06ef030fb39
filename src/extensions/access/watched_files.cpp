#include "extensions/access/watched_files.h"

#include "lib/base/file.h"
#include "lib/telemetry/log.h"

namespace warmroute {
namespace {

constexpr Duration kPollInterval = std::chrono::milliseconds(500);

}  // namespace

Result<> WatchedFiles::load() {
  last_read_ = read();
  return last_read_.and_then(apply_);
}

Task<> WatchedFiles::run(Cancellation& stop) {
  while (co_await sleep_for(kPollInterval, &stop)) reader_.submit([this] { poll(); });
}

Result<std::vector<std::string>> WatchedFiles::read() const {
  std::vector<std::string> texts;
  for (const std::string& path : paths_) {
    auto text = read_file(path);
    if (!text) return fail(text.error());
    texts.push_back(std::move(*text));
  }
  return texts;
}

void WatchedFiles::poll() {
  // Text counts once it has been read twice, since a file may be caught half written.
  if (auto texts = read(); texts != last_read_) {
    last_read_ = std::move(texts);
    last_read_is_applied_ = false;
    return;
  }
  if (std::exchange(last_read_is_applied_, true)) return;
  if (Result<> applied = last_read_.and_then(apply_)) {
    log::info("Reloaded {}", paths_.front());
    warning_.clear();
  } else {
    log::warning("Keeping the earlier {}: {}", paths_.front(), applied.error());
    // The cause stays in the log, because /health needs no key.
    warning_.set(paths_.front() + " could not be reloaded");
  }
}

}  // namespace warmroute
