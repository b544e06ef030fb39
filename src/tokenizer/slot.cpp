#include "tokenizer/slot.h"

#include "lib/base/backoff.h"
#include "lib/telemetry/log.h"

namespace warmroute {

TokenizerSlot::TokenizerSlot(TokenizerRecipe recipe) : recipe_(std::move(recipe)) {}

Task<> TokenizerSlot::keep_loading(TokenizerLoader& loader, std::string model) {
  if (recipe_.sources.empty()) co_return publish("engine", "as --tokenizer asks");
  auto stop_waiting = [this] {
    if (failures_.value() == 0) publish("loading", "downloading; the engine tokenizes meanwhile");
  };
  Backoff backoff(std::chrono::seconds(5), std::chrono::minutes(10));
  do {
    auto loaded = co_await loader.load(recipe_, stop_waiting, retired_);
    if (retired_.cancelled()) break;
    if (loaded && !loaded->tokenizer) {
      log::info("{} caches no prefixes, so its prompts are not tokenized", model);
      is_needless_ = true;
      co_return publish(loaded->source, "the model caches no prefixes");
    }
    if (loaded) {
      if (!loaded->passed_over.empty()) {
        log::warning("Passed over a source of the tokenizer of {}: {}", model, loaded->passed_over);
      }
      log::info("Loaded the tokenizer of {} from {}", model, loaded->place);
      co_return publish(loaded->source, loaded->place, loaded->tokenizer);
    }
    failures_.add();
    if (loaded.error() != status().detail) {
      log::warning("No tokenizer for {}, so its engines will tokenize: {}", model, loaded.error());
    }
    publish("engine", loaded.error());
  } while (kHasLocalTokenizers && co_await sleep_for(backoff.next(), &retired_));
  publish("engine", status().detail);
}

void TokenizerSlot::publish(std::string_view source, std::string detail,
                            std::shared_ptr<const LocalTokenizer> tokenizer) {
  std::lock_guard lock(mutex_);
  status_ = {.source = source, .detail = std::move(detail)};
  tokenizer_ = std::move(tokenizer);
  worth_waiting_ = false;
  for (const auto& waiter : std::exchange(waiters_, {})) waiter.send(tokenizer_);
}

Task<std::shared_ptr<const LocalTokenizer>> TokenizerSlot::tokenizer(TimePoint deadline,
                                                                     Cancellation& cancellation) {
  std::unique_lock lock(mutex_);
  if (!worth_waiting_) co_return tokenizer_;
  if (waiters_.size() == waiters_.capacity()) {
    std::erase_if(waiters_, [](const auto& waiter) { return waiter.abandoned(); });
  }
  Mailbox<std::shared_ptr<const LocalTokenizer>> loaded;
  waiters_.push_back(loaded.sender());
  lock.unlock();
  co_return (co_await loaded.receive(deadline, &cancellation)).value_or(nullptr);
}

TokenizerStatus TokenizerSlot::status() const {
  std::lock_guard lock(mutex_);
  return status_;
}

}  // namespace warmroute
