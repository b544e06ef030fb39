#include "lib/http/curl/client.h"

#include <pthread.h>

#include <algorithm>
#include <list>
#include <mutex>
#include <new>
#include <optional>
#include <thread>
#include <utility>

#include "lib/async/mailbox.h"
#include "lib/base/url.h"
#include "lib/http/curl/library.h"
#include "lib/http/curl/transfer.h"
#include "lib/net/outbound_proxy.h"

namespace warmroute::curl {

// Runs transfers side by side, over connections that it keeps open between them.
class Client::Thread {
 public:
  using Sender = Mailbox<Result<Reply>>::Sender;

  ~Thread() {
    {
      std::lock_guard lock(mutex_);
      is_stopping_ = true;
    }
    wake();
    thread_.join();
  }

  void submit(Request request, Sender sender) {
    {
      std::lock_guard lock(mutex_);
      if (unusable_) return sender.send(fail(*unusable_));
      submitted_.push_back({std::move(request), std::move(sender)});
    }
    wake();
  }

  // Makes the thread look for new jobs, and for those that nobody waits for any more.
  void wake() {
    std::lock_guard lock(mutex_);
    if (multi_ != nullptr) Library::get()->multi_wakeup(multi_);
  }

 private:
  struct Job {
    Request request;
    Sender sender;
    std::unique_ptr<Transfer> transfer;
  };

  void run() {
    constexpr int kLongestWaitMs = 60'000;
    pthread_setname_np(pthread_self(), "curl");
    const Result<Library>& library = Library::get();
    if (!library) return refuse_all(library.error());
    CURLM* multi = library->multi_init();
    if (multi == nullptr) throw std::bad_alloc();
    set_multi(multi);
    while (start_jobs(*library, multi)) {
      running_.remove_if([](const Job& job) { return job.sender.abandoned(); });
      int count = 0;
      library->multi_perform(multi, &count);
      while (const CURLMsg* message = library->multi_info_read(multi, &count)) finish(*message);
      library->multi_poll(multi, nullptr, 0, kLongestWaitMs, nullptr);
    }
    set_multi(nullptr);
    running_.clear();
    library->multi_cleanup(multi);
  }

  void set_multi(CURLM* multi) {
    std::lock_guard lock(mutex_);
    multi_ = multi;
  }

  void refuse_all(const std::string& cause) {
    std::lock_guard lock(mutex_);
    unusable_ = cause;
    for (const Job& job : std::exchange(submitted_, {})) job.sender.send(fail(cause));
  }

  // False once the thread should end.
  bool start_jobs(const Library& library, CURLM* multi) {
    std::list<Job> jobs;
    {
      std::lock_guard lock(mutex_);
      if (is_stopping_) return false;
      jobs.swap(submitted_);
    }
    for (Job& job : jobs) {
      job.transfer = std::make_unique<Transfer>(library, multi, std::move(job.request));
      if (const Result<> started = job.transfer->start(); started) {
        running_.push_back(std::move(job));
      } else {
        job.sender.send(fail(started.error()));
      }
    }
    return true;
  }

  void finish(const CURLMsg& message) {
    const auto job = std::ranges::find_if(
        running_, [&](const Job& each) { return each.transfer->has(message.easy_handle); });
    job->sender.send(job->transfer->finish(message.data.result));
    running_.erase(job);
  }

  std::list<Job> running_;  // for the thread only

  std::mutex mutex_;
  std::list<Job> submitted_;
  CURLM* multi_ = nullptr;
  std::optional<std::string> unusable_;
  bool is_stopping_ = false;

  std::thread thread_{[this] { run(); }};
};

Client::Client() = default;
Client::~Client() = default;

Task<Result<Reply>> Client::fetch(Request request, Cancellation& cancellation) {
  if (!thread_) thread_ = std::make_unique<Thread>();
  {
    Mailbox<Result<Reply>> mailbox;
    thread_->submit(std::move(request), mailbox.sender());
    if (auto reply = co_await mailbox.receive(kNever, &cancellation)) co_return std::move(*reply);
  }
  thread_->wake();
  co_return fail("the request was cancelled");
}

Result<> check_usable(const std::string& url) {
  if (const Result<Library>& library = Library::get(); !library) return fail(library.error());
  return Url::parse(url).and_then([](const Url& parsed) {
    return http::proxy_for(parsed.host, parsed.tls).map([](const auto&) {});
  });
}

}  // namespace warmroute::curl
