#include "proxy/owner_search.h"

#include <algorithm>

#include "base/task_group.h"
#include "base/url.h"

namespace warmroute {
namespace {

// These bound what a made-up id can cost the fleet.
constexpr size_t kMaxEnginesAsked = 64;
constexpr size_t kMaxIdBytes = 128;
constexpr Duration kSearchTime = std::chrono::seconds(2);

struct Search {
  Task<> ask(std::shared_ptr<const Engine> engine) {
    const auto upstream = loop.link_to(*engine).upstream;
    auto reply = co_await upstream->send({.method = "GET",
                                          .target = target,
                                          .fields = fields,
                                          .cancellation = &asking.cancellation()});
    if (!reply || reply->head().status != 200) co_return;
    owner = engine->id;
    asking.cancellation().cancel();
  }

  LoopContext& loop;
  std::string target;
  http::Fields fields;
  TaskGroup asking;
  std::string owner;
};

bool may_hold(const Member& member, std::string_view model) {
  auto is_wanted = [&](const ServedModel& served) { return model.empty() || served.name == model; };
  return !member.ejected && std::ranges::any_of(member.spec->models, is_wanted);
}

}  // namespace

Task<std::string> find_owner(ResponseOwners& owners, std::string_view response_id, Call& call,
                             std::string_view engine_key) {
  if (std::string known = owners.owner_of(response_id); !known.empty()) co_return known;
  if (!response_id.starts_with("resp") || response_id.size() > kMaxIdBytes) co_return "";

  Search search{call.loop, "/v1/responses/" + percent_encode(response_id)};
  add_credentials(search.fields, call, engine_key);
  const SharedSnapshot fleet = call.loop.routing()->fleet;
  size_t asked = 0;
  for (const Member& member : fleet->members) {
    if (may_hold(member, call.model) && asked++ < kMaxEnginesAsked) {
      search.asking.spawn(search.ask(member.engine));
    }
  }
  co_await search.asking.join(Clock::now() + kSearchTime, &call.cancellation);
  co_await search.asking.stop();
  if (!search.owner.empty()) owners.remember(response_id, search.owner);
  co_return std::move(search.owner);
}

}  // namespace warmroute
