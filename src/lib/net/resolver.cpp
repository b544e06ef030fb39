#include "lib/net/resolver.h"

#include <mutex>

#include "lib/async/worker_pool.h"
#include "lib/base/string_map.h"

namespace warmroute::http {
namespace {

using namespace std::chrono_literals;
using Answer = Result<std::vector<Address>>;

constexpr Duration kAnswerLife = 10s;
constexpr Duration kShortAnswerLife = 1s;
constexpr size_t kMaxNames = 4096;
constexpr size_t kLookupThreads = 4;

struct Entry {
  Answer answer = fail("too many names are waiting to be resolved");
  TimePoint answered_at;
  TimePoint fresh_until;
  bool looking_up = false;
  std::vector<Mailbox<Answer>::Sender> waiting;
};

}  // namespace

struct Resolver::State {
  void look_up(const std::string& host) {
    Answer answer = Address::look_up(host);
    std::lock_guard lock(mutex);
    Entry& entry = entries[host];
    entry.answered_at = Clock::now();
    entry.fresh_until = entry.answered_at + (answer ? kAnswerLife : kShortAnswerLife);
    entry.looking_up = false;
    if (answer || !entry.answer) entry.answer = std::move(answer);
    for (const auto& sender : std::exchange(entry.waiting, {})) sender.send(entry.answer);
  }

  void ask(const std::string& host, const Mailbox<Answer>::Sender& sender) {
    std::lock_guard lock(mutex);
    if (entries.size() >= kMaxNames && !entries.contains(host)) {
      std::erase_if(entries, [](const auto& named) { return !named.second.looking_up; });
    }
    Entry& entry = entries[host];
    if (!entry.looking_up && Clock::now() >= entry.fresh_until) {
      entry.looking_up = pool.submit([this, host] { look_up(host); });
    }
    if (entry.answer || !entry.looking_up) return sender.send(entry.answer);
    std::erase_if(entry.waiting, [](const auto& other) { return other.abandoned(); });
    entry.waiting.push_back(sender);
  }

  std::mutex mutex;
  StringMap<Entry> entries;
  WorkerPool pool{"dns", kLookupThreads, kMaxNames};
};

Resolver::Resolver() : state_(std::make_unique<State>()) {}
Resolver::~Resolver() = default;

Task<IoResult<std::vector<Address>>> Resolver::resolve(const std::string& host, TimePoint deadline,
                                                       Cancellation* cancellation) {
  if (auto literal = Address::from_literal(host)) co_return std::vector{*literal};
  Mailbox<Answer> mailbox;
  state_->ask(host, mailbox.sender());
  std::optional<Answer> answer = co_await mailbox.receive(deadline, cancellation);
  if (answer && *answer) co_return std::move(**answer);
  if (answer) co_return fail_with(Fault::unreachable, answer->error());
  bool cancelled = cancellation != nullptr && cancellation->cancelled();
  co_return fail_with(cancelled ? Fault::cancelled : Fault::unreachable,
                      "gave up resolving " + host);
}

void Resolver::invalidate(const std::string& host) {
  std::lock_guard lock(state_->mutex);
  if (auto found = state_->entries.find(host); found != state_->entries.end()) {
    found->second.fresh_until = found->second.answered_at + kShortAnswerLife;
  }
}

}  // namespace warmroute::http
