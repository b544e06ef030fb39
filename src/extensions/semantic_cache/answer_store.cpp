#include "extensions/semantic_cache/answer_store.h"

#include "lib/telemetry/log.h"

namespace warmroute::semantic {
namespace {

int64_t unix_ms() { return static_cast<int64_t>(unix_seconds() * 1000); }

}  // namespace

Task<Result<>> AnswerStore::load(std::string folder) {
  if (folder.empty()) co_return Result<>();
  auto opened = co_await index_thread_.run([&] {
    return EntryFile::open(folder, [&](RankedEntry saved) { index_.restore(std::move(saved)); });
  });
  if (!*opened) co_return fail(opened->error());
  file_ = std::move(**opened);
  log::info("The semantic cache in {} holds {} answers", folder, index_.size());
  co_return Result<>();
}

Task<> AnswerStore::run(Cancellation& stop) {
  for (bool running = true; running;) {
    running = co_await sleep_for(std::chrono::seconds(1), &stop);
    co_await tidy();
  }
}

Task<> AnswerStore::tidy() {
  // Nothing more is taken until the last changes are saved, which bounds what waits for the disk.
  const bool takes_changes = file_ && co_await save();
  auto changes = co_await index_thread_.run([&] {
    index_.drop_expired(unix_ms());
    return takes_changes ? index_.take_changes() : Changes();
  });
  if (!takes_changes || !changes) co_return;
  unsaved_ = std::move(*changes);
  co_await save();
}

Task<bool> AnswerStore::save() {
  if (unsaved_.empty()) co_return true;
  const auto saved = co_await file_thread_.run(
      [this] { return file_->save(unsaved_).map([this] { unsaved_ = {}; }); });
  if (*saved) {
    warning_.clear();
  } else if (warning_.set("The semantic cache cannot be saved: " + saved->error())) {
    log::error("The semantic cache cannot be saved: {}", saved->error());
  }
  co_return saved->has_value();
}

Task<std::optional<Hit>> AnswerStore::find_identical(Digest id, TimePoint deadline) {
  auto hit = co_await index_thread_.run([this, id] { return index_.find_identical(id, unix_ms()); },
                                        deadline);
  co_return hit.value_or(std::nullopt);
}

Task<std::optional<Hit>> AnswerStore::find_nearest(Digest scope, Embedding embedding,
                                                   double threshold, TimePoint deadline) {
  auto search = [this, scope, embedding = std::move(embedding), threshold] {
    return index_.find_nearest(scope, embedding, threshold, unix_ms());
  };
  auto hit = co_await index_thread_.run(std::move(search), deadline);
  co_return hit.value_or(std::nullopt);
}

void AnswerStore::add(Entry entry, std::function<std::optional<std::string>()> answer) {
  index_thread_.submit([this, entry = std::move(entry), answer = std::move(answer)]() mutable {
    std::optional<std::string> text = answer();
    if (!text) return;
    entry.answer = std::move(*text);
    entry.answer.shrink_to_fit();
    entry.created_unix_ms = unix_ms();
    index_.add(std::move(entry));
  });
}

}  // namespace warmroute::semantic
