// Sends requests at a fixed rate or one after another, or holds streams open, for a bounded time.
// It prints "start" when the warm-up ends and one line of JSON when the measured time does, so that
// its caller can read the router's CPU time at both moments.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "lib/async/task_group.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/flags/command_line.h"
#include "lib/http/client.h"

namespace warmroute {
namespace {

using namespace std::chrono_literals;

// Each pass over the bodies has a number of its own in place of this, so what follows is new text.
constexpr std::string_view kStamp = "@@@@@@@@@@@@";
constexpr size_t kMaxInFlight = 512;

struct Options {
  std::string url;
  std::string bodies_path;
  double rate = 1000;
  size_t streams = 0;
  size_t connections = 0;
  Duration warm_up = 1s;
  Duration duration = 3s;
};

class Load {
 public:
  Load(const Options& options, const std::vector<std::string_view>& bodies)
      : options_(options),
        upstream_(http::Client(resolver_).upstream_at(Url::parse(options.url).value())) {
    for (std::string_view body : bodies) {
      Body& texts = bodies_.emplace_back();
      for (size_t at = 0; (at = body.find(kStamp)) != std::string_view::npos;) {
        texts.push_back(body.substr(0, at));
        body.remove_prefix(at + kStamp.size());
      }
      texts.push_back(body);
    }
    headers_.add("Content-Type", "application/json").add("Accept", "*/*");
    headers_.add("User-Agent", "load").add("Authorization", "Bearer none");
  }

  Task<> run() {
    TaskGroup pacer;
    if (options_.connections == 0) pacer.spawn(pace(pacer.cancellation()));
    for (size_t i = 0; i < options_.connections; ++i) requests_.spawn(keep_sending());
    co_await sleep_for(options_.warm_up);
    latencies_us_.clear();
    events_ = failures_ = 0;
    std::puts("start");
    std::fflush(stdout);
    co_await sleep_for(options_.duration);
    report();
    co_await pacer.stop();
    co_await requests_.stop();
  }

 private:
  using Body = std::vector<std::string_view>;  // what lies between its stamps

  Task<> keep_sending() {
    while (!requests_.cancellation().cancelled()) co_await send(next_++);
  }

  // Requests start on time whether or not earlier ones have been answered.
  Task<> pace(Cancellation& stop) {
    const TimePoint start = Clock::now();
    const size_t limit = options_.streams > 0 ? options_.streams : SIZE_MAX;
    size_t sent = 0;
    while (sent < limit && co_await sleep_for(1us, &stop)) {
      auto due = static_cast<size_t>(to_seconds(Clock::now() - start) * options_.rate);
      for (; sent < std::min(due, limit); ++sent) {
        if (requests_.size() < std::max(kMaxInFlight, options_.streams)) {
          requests_.spawn(send(sent));
        } else {
          ++failures_;
        }
      }
    }
  }

  Task<> send(size_t number) {
    const std::string stamp = fmt::format("{:07}{:05}", process_, number / bodies_.size());
    Body body;
    for (std::string_view text : bodies_[number % bodies_.size()])
      body.insert(body.end(), {text, stamp});
    body.pop_back();
    Cancellation* stop = &requests_.cancellation();
    const TimePoint start = Clock::now();
    auto reply = co_await upstream_->send(
        {.method = "POST", .headers = headers_, .body = body, .cancellation = stop});
    bool whole = reply && reply->head().status == 200;
    opened_ += whole;
    while (whole && !reply->done()) {
      auto piece = co_await reply->read(kNever, stop);
      whole = piece.has_value();
      if (whole) events_ += std::ranges::count(*piece, '\n');
    }
    if (whole) latencies_us_.push_back(to_seconds(Clock::now() - start) * 1e6);
    failures_ += !whole;
  }

  void report() {
    std::ranges::sort(latencies_us_);
    auto percentile = [&](double share) {
      return latencies_us_.empty() ? 0
                                   : latencies_us_[static_cast<size_t>(
                                         share * static_cast<double>(latencies_us_.size()))];
    };
    // An event ends in two line feeds.
    fmt::print(R"({{"answered":{},"failed":{},"opened":{},"events":{},"p50_us":{},"p99_us":{}}})"
               "\n",
               latencies_us_.size(), failures_, opened_, events_ / 2, percentile(0.5),
               percentile(0.99));
    std::fflush(stdout);
  }

  const Options& options_;
  std::vector<Body> bodies_;
  http::Resolver resolver_;
  std::shared_ptr<http::Upstream> upstream_;
  http::Headers headers_;
  TaskGroup requests_;
  std::vector<double> latencies_us_;
  const pid_t process_ = getpid();
  size_t next_ = 0;
  size_t failures_ = 0;
  size_t opened_ = 0;
  size_t events_ = 0;
};

}  // namespace
}  // namespace warmroute

int main(int argc, char** argv) {
  using namespace warmroute;
  Options options;
  flags::Table table;
  table.add("url", flags::text(options.url), "Where to POST.");
  table.add("bodies", flags::text(options.bodies_path), "A file with one body a line.");
  table.add("rate", flags::real(options.rate, 0), "Requests started per second.");
  table.add("streams", flags::integer(options.streams), "If not 0, start only this many.");
  table.add("connections", flags::integer(options.connections), "If not 0, keep this many busy.");
  table.add("warm-up", flags::seconds(options.warm_up), "Time before measuring.");
  table.add("duration", flags::seconds(options.duration), "Time to measure.");
  const std::vector<std::string_view> arguments(argv + 1, argv + argc);
  if (auto code = flags::parse_or_explain({"load", "[OPTIONS]", ""}, table, arguments))
    return *code;
  const std::string bodies = read_file(options.bodies_path, size_t{1} << 30).value();
  Loop loop;
  Load load(options, split(trim(bodies), '\n'));
  loop.run(load.run());
}
