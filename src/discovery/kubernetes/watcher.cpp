#include "discovery/kubernetes/watcher.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include "lib/base/backoff.h"
#include "lib/base/text.h"
#include "lib/base/url.h"
#include "lib/telemetry/log.h"

namespace warmroute::kubernetes {
namespace {

using namespace std::chrono_literals;

// Small enough that reading a page of pods holds the loop for milliseconds only.
constexpr int kPageSize = 250;
// A dead connection shows only when the watch fails to end on time, so watches are short.
constexpr uint32_t kUsualWatchTimeoutS = 30;
constexpr Duration kLongestGrace = 5s;
// A server's cache can fall behind with no sign of it on the watch.
constexpr Duration kRelistInterval = 10min;
constexpr Duration kLongestBackoff = 5s;
constexpr Duration kTimeBetweenRefusals = 30s;
constexpr size_t kMaxEventBytes = 16 << 20;

bool is_refusal(const Result<>& listed) {
  return !listed &&
         (listed.error().starts_with("status 403") || listed.error().starts_with("status 404"));
}

}  // namespace

std::string WatchedSet::path(const Resource& of) const {
  return fmt::format("{}/namespaces/{}/{}", of.api, percent_encode(namespace_name), of.plural);
}

Watcher::Watcher(ApiClient& api, WatchedSet set, Listener listener)
    : api_(api), set_(std::move(set)), listener_(std::move(listener)) {
  warning_.set(fmt::format("the first list of {} has not arrived", set_.resource.plural));
}

Task<> Watcher::run(Cancellation& stop) {
  while (!stop.cancelled()) {
    Cancellation round(&stop);
    round_ = &round;
    co_await follow(round);
    round_ = nullptr;
  }
}

void Watcher::select(std::string label_selector) {
  if (std::exchange(set_.label_selector, std::move(label_selector)) != set_.label_selector &&
      round_ != nullptr) {
    round_->cancel();
  }
}

Task<> Watcher::follow(Cancellation& stop) {
  Backoff backoff(100ms, kLongestBackoff);
  while (!stop.cancelled()) {
    Result<> outcome = co_await list_any(stop);
    if (set_.resource.is_optional && is_refusal(outcome)) {
      if (!has_listed() && outcome.error().starts_with("status 403"))
        log::info("Going without {}: {}", set_.resource.plural, outcome.error());
      warning_.clear();
      replace_objects({});
      co_await sleep_for(kTimeBetweenRefusals, &stop);
      continue;
    }
    TimePoint listed_at = Clock::now();
    while (outcome && Clock::now() < listed_at + kRelistInterval) outcome = co_await watch(stop);
    if (outcome || stop.cancelled()) continue;
    report_failure(outcome.error());
    if (Clock::now() > listed_at + kLongestBackoff) backoff.reset();
    co_await sleep_for(backoff.next(), &stop);
  }
}

const Object* Watcher::find(std::string_view name) const {
  auto found = objects_.find(name);
  return found == objects_.end() ? nullptr : &found->second;
}

bool Watcher::is_ready(std::string_view subject) const {
  auto tells_so = [&](const Object& object) { return object.ready && object.subject() == subject; };
  const Object* named = find(subject);
  if (named != nullptr && named->service.empty()) return named->ready;
  return set_.resource.successor != nullptr &&
         std::ranges::any_of(std::views::values(objects_), tells_so);
}

Task<Result<>> Watcher::list_any(Cancellation& stop) {
  resource_ = &set_.resource;
  const Result<> listed = co_await list(stop);
  if (!is_refusal(listed) || set_.resource.successor == nullptr) co_return listed;
  resource_ = set_.resource.successor;
  const Result<> instead = co_await list(stop);
  co_return is_refusal(instead) ? listed : instead;
}

Task<Result<>> Watcher::list(Cancellation& stop) {
  StringMap<Object> listed;
  std::string next_page;
  do {
    std::string parameters = fmt::format("limit={}", kPageSize);
    if (!next_page.empty()) parameters += "&continue=" + percent_encode(next_page);
    auto body = co_await api_.get(target(parameters), stop);
    if (!body) co_return fail(body.error());
    auto page = JsonView::parse(*body);
    JsonValue metadata = page ? (*page)["metadata"] : JsonValue();
    // Taking some proxy's page for an empty list would remove every engine.
    version_ = metadata["resourceVersion"].string().value_or("");
    if (version_.empty()) co_return fail("the reply is not a Kubernetes list");
    for (JsonValue item : (*page)["items"].elements()) {
      Object object = resource_->read(item);
      listed.emplace(object.name, object);
    }
    next_page = metadata["continue"].string().value_or("");
  } while (!next_page.empty());
  replace_objects(std::move(listed));
  co_return {};
}

void Watcher::replace_objects(StringMap<Object> listed) {
  StringMap<Object> earlier = std::exchange(objects_, std::move(listed));
  for (const auto& [name, object] : earlier) {
    if (!objects_.contains(name)) listener_.on_change(object.subject());
  }
  for (const auto& [name, object] : objects_) {
    auto known = earlier.find(name);
    if (known == earlier.end() || known->second != object) listener_.on_change(object.subject());
  }
  lists_.add();
  listener_.on_listed();
}

Task<Result<>> Watcher::watch(Cancellation& stop) {
  std::chrono::seconds term(set_.watch_timeout_s == 0 ? kUsualWatchTimeoutS : set_.watch_timeout_s);
  Duration timeout = term + std::min<Duration>(term, kLongestGrace);
  TimePoint started = Clock::now();
  auto reply = co_await api_.open(
      target(fmt::format("watch=true&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}",
                         term.count(), percent_encode(version_))),
      std::min<Duration>(timeout, 30s), stop);
  if (!reply) co_return fail(reply.error());
  if (!last_watch_was_silent_) report_watching();

  std::string pending;
  while (!reply->done()) {
    auto piece = co_await reply->read(started + timeout, &stop);
    if (!piece) {
      bool silent = piece.error().fault == http::Fault::timed_out;
      last_watch_was_silent_ |= silent;
      co_return fail(silent ? "the watch went silent" : "the watch broke: " + piece.error().cause);
    }
    size_t searched = pending.size();
    pending += *piece;
    if (auto applied = apply_whole_lines(pending, searched); !applied) co_return applied;
  }
  // The margin allows for the two clocks' rates.
  bool ran_its_term = Clock::now() - started >= Duration(term) * 99 / 100;
  if (!ran_its_term || !pending.empty()) co_return fail("the watch ended early");
  report_watching();
  co_return {};
}

// The first `searched` bytes are known to hold no line break.
Result<> Watcher::apply_whole_lines(std::string& pending, size_t searched) {
  size_t start = 0;
  for (size_t end = pending.find('\n', searched); end != std::string::npos;
       end = pending.find('\n', start)) {
    std::string_view line = trim(std::string_view(pending).substr(start, end - start));
    start = end + 1;
    if (line.empty()) continue;
    if (auto applied = apply_event(line); !applied) return applied;
  }
  pending.erase(0, start);
  if (pending.size() > kMaxEventBytes) return fail("a watch event is too large");
  return {};
}

Result<> Watcher::apply_event(std::string_view line) {
  auto event = JsonView::parse(line);
  if (!event) return fail("a watch event is not JSON");
  JsonValue type = (*event)["type"];
  JsonValue content = (*event)["object"];
  if (type.equals("ERROR")) {
    return fail(describe_status(content["code"].integer().value_or(0), content.raw()));
  }
  Object object = resource_->read(content);
  if (object.version.empty()) return fail("a watch event has no resource version");
  version_ = object.version;
  report_watching();
  if (type.equals("BOOKMARK")) return {};
  if (type.equals("DELETED")) {
    objects_.erase(object.name);
  } else {
    objects_[object.name] = object;
  }
  listener_.on_change(object.subject());
  return {};
}

std::string Watcher::target(std::string_view parameters) const {
  std::string target = fmt::format("{}?{}", set_.path(*resource_), parameters);
  if (!set_.label_selector.empty()) {
    target += "&labelSelector=" + percent_encode(set_.label_selector);
  }
  return target;
}

void Watcher::report_failure(std::string_view cause) {
  failures_.add();
  std::string text = fmt::format("cannot follow {} in namespace {}: {}", set_.resource.plural,
                                 set_.namespace_name, cause);
  if (warning_.set(text)) log::warning("Kubernetes discovery {}. It will list them again", text);
}

void Watcher::report_watching() {
  last_watch_was_silent_ = false;
  if (!warning_.clear()) return;
  log::info("Watching {} {} in namespace {}", objects_.size(), set_.resource.plural,
            set_.namespace_name);
}

}  // namespace warmroute::kubernetes
