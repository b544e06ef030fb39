#pragma once

#include <atomic>
#include <map>
#include <optional>

#include "extensions/batches/job.h"
#include "lib/async/task_group.h"
#include "lib/base/health_warning.h"
#include "server/extension_host.h"

namespace warmroute::batches {

// Keeps a job for each unfinished batch. Those of one owner take turns, oldest first, and owners
// run side by side, so that one that waits for its rate or its model holds up no other. Make and
// run it on the control loop.
class Runner {
 public:
  Runner(Storage& storage, Credentials& credentials, const ExtensionHost& host, size_t concurrency)
      : storage_(storage), credentials_(credentials), host_(host), concurrency_(concurrency) {}

  Task<> run(Proxy& proxy, KeyFinder find_key, Cancellation& stop);

  // These are for any thread.
  void wake();
  std::optional<std::string> warning() const { return warning_.get(); }
  void write_metrics(MetricsWriter& out) const;

 private:
  // Gives the warning, if there is one.
  Task<std::optional<std::string>> look_round(const Job::Parts& parts);
  void follow(const std::vector<Batch>& unfinished, const Job::Parts& parts);
  Task<> run_job(Job& job);
  void look_again();
  void set_warning(std::optional<std::string> warning);

  Storage& storage_;
  Credentials& credentials_;
  const ExtensionHost& host_;
  const size_t concurrency_;
  const std::shared_ptr<LoopInbox> inbox_ = Loop::current().inbox();

  std::map<int64_t, Job> jobs_;  // by serial
  int64_t last_serial_ = 0;
  TaskGroup running_;
  bool is_stopping_ = false;
  bool has_news_ = false;
  Wakeup news_;

  HealthWarning warning_;
  std::atomic<size_t> unfinished_ = 0;
  Counter completed_lines_;
  Counter failed_lines_;
  Counter retries_;
};

}  // namespace warmroute::batches
