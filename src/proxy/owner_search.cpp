#include "proxy/owner_search.h"

#include <algorithm>

#include "lib/async/task_group.h"
#include "lib/base/url.h"
#include "proxy/response_id.h"

namespace warmroute {
namespace {

// These bound what a made-up id can cost the fleet.
constexpr size_t kMaxEnginesAsked = 64;
constexpr Duration kSearchTime = std::chrono::seconds(2);

struct Search {
  Task<> ask(std::shared_ptr<const Engine> engine) {
    const auto upstream = loop.link_to(*engine).upstream;
    auto reply = co_await upstream->send({.method = "GET",
                                          .target = target,
                                          .headers = headers,
                                          .cancellation = &asking.cancellation()});
    if (!reply || reply->head().status != 200) co_return;
    owner = engine->id;
    asking.cancellation().cancel();
  }

  LoopContext& loop;
  std::string target;
  http::Headers headers;
  TaskGroup asking;
  std::string owner;
};

// A key must not reach, through an id, an engine whose models it may not use.
bool may_hold(const Member& member, const Call& call, std::string_view response_id) {
  if (access_to_response(response_id, call.key.get()) == ResponseAccess::own) return true;
  return std::ranges::any_of(member.spec->models, [&](const ServedModel& served) {
    if (call.route) return call.route->leads_to(served.name);
    return call.model.empty() ? !call.key || call.key->may_use(served.name, *call.loop.routing())
                              : served.name == call.model;
  });
}

}  // namespace

Task<std::string> find_owner(ResponseOwners& owners, std::string_view response_id, const Call& call,
                             std::string_view engine_key) {
  if (response_id.size() > ResponseOwners::kMaxIdBytes ||
      access_to_response(response_id, call.key.get()) == ResponseAccess::foreign) {
    co_return "";
  }
  const SharedSnapshot fleet = call.loop.routing()->fleet;
  // An engine that is not listed may be here under another id, as when its URL is spelt anew.
  if (const Member* known = fleet->find_engine(owners.owner_of(response_id))) {
    co_return may_hold(*known, call, response_id) ? known->engine->id : "";
  }
  if (!response_id.starts_with("resp")) co_return "";

  Search search{call.loop, "/v1/responses/" + percent_encode(response_id)};
  add_credentials(search.headers, call, engine_key);
  size_t asked = 0;
  for (const Member& member : fleet->members) {
    if (!member.ejected && may_hold(member, call, response_id) && asked++ < kMaxEnginesAsked) {
      search.asking.spawn(search.ask(member.engine));
    }
  }
  co_await search.asking.join(Clock::now() + kSearchTime, &call.cancellation);
  co_await search.asking.stop();
  if (!search.owner.empty()) owners.remember(response_id, search.owner);
  co_return std::move(search.owner);
}

}  // namespace warmroute
