#include "extensions/batches/runner.h"

#include <set>

#include "lib/telemetry/log.h"

namespace warmroute::batches {

Task<> Runner::run(Proxy& proxy, KeyFinder find_key, Cancellation& stop) {
  constexpr Duration kRoundInterval = std::chrono::seconds(1);
  const std::unique_ptr<LoopContext> loop = host_.make_loop_context();
  LineSender sender({proxy, *loop, storage_, credentials_, std::move(find_key), retries_},
                    concurrency_, host_.limits.max_buffered_bytes / 4);
  Slots bulk_work(2);
  const Job::Parts parts{storage_,     sender,           bulk_work,    host_.limits,
                         concurrency_, completed_lines_, failed_lines_};
  // At once, since the other parts of the router stop too, and lines would fail for that.
  const auto stop_jobs = [&]() -> Task<> {
    co_await sleep_until(kNever, &stop);
    is_stopping_ = true;
    for (auto& [serial, job] : jobs_) job.stop();
  };
  running_.spawn(stop_jobs());
  while (!stop.cancelled()) {
    has_news_ = false;
    set_warning(co_await look_round(parts));
    if (!has_news_) co_await news_.wait(Clock::now() + kRoundInterval, &stop);
  }
  co_await running_.join();
}

Task<std::optional<std::string>> Runner::look_round(const Job::Parts& parts) {
  auto unfinished =
      co_await storage_.with_store([](Store& store) { return store.unfinished_batches(); });
  if (!unfinished) co_return unfinished.error().cause;
  if (is_stopping_) co_return std::nullopt;
  follow(*unfinished, parts);
  const Stored<> swept = co_await storage_.with_store([this](Store& store) {
    store.sweep();
    storage_.folder().require_room();
  });
  if (!swept) co_return swept.error().cause;
  for (const auto& [serial, job] : jobs_) {
    if (!job.warning().empty()) co_return job.warning();
  }
  co_return std::nullopt;
}

void Runner::follow(const std::vector<Batch>& unfinished, const Job::Parts& parts) {
  unfinished_ = unfinished.size();
  std::set<std::string_view> busy_owners;
  for (const Batch& batch : unfinished) {
    const bool is_new = batch.serial > last_serial_;
    // Its job may have ended since the list was made.
    if (!is_new && !jobs_.contains(batch.serial)) continue;
    last_serial_ = std::max(last_serial_, batch.serial);
    Job& job = jobs_.try_emplace(batch.serial, parts, batch).first->second;
    if (batch.status == Status::cancelling || batch.status == Status::finalizing ||
        batch.expires_at <= unix_now()) {
      job.cut_short();
    } else if (busy_owners.insert(batch.owner).second) {
      job.give_turn();
    }
    if (is_new) running_.spawn(run_job(job));
  }
}

Task<> Runner::run_job(Job& job) {
  co_await job.run();
  credentials_.forget(job.batch());
  const int64_t serial = job.batch().serial;
  jobs_.erase(serial);
  look_again();
}

void Runner::wake() {
  inbox_->post([this] { look_again(); });
}

void Runner::look_again() {
  has_news_ = true;
  news_.notify();
}

void Runner::set_warning(std::optional<std::string> warning) {
  if (warning) warning = "Files and batches are held up: " + *warning;
  if (!warning_.set(warning)) return;
  if (warning) {
    log::warning("{}", *warning);
  } else {
    log::info("Files and batches go on");
  }
}

void Runner::write_metrics(MetricsWriter& out) const {
  out.gauge("warmroute_batches_unfinished", "Batches that have not ended.")
      .sample({}, static_cast<double>(unfinished_));
  out.counter("warmroute_batch_lines_total",
              "Lines of batches that ran and whose result is saved.");
  out.sample({{"outcome", "completed"}}, completed_lines_);
  out.sample({{"outcome", "failed"}}, failed_lines_);
  out.counter("warmroute_batch_retries_total", "Times that a line was put off, to be tried again.")
      .sample({}, retries_);
  out.gauge("warmroute_file_storage_bytes", "What counts against --file-storage-max-size.")
      .sample({}, static_cast<double>(storage_.folder().used_bytes()));
}

}  // namespace warmroute::batches
