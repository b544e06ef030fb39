#include "fleet/fleet.h"

#include <algorithm>
#include <utility>

#include "lib/base/uuid.h"
#include "lib/telemetry/log.h"

namespace warmroute {
namespace {

// Adapters come and go, so the memory of models that once had an engine needs a bound.
constexpr size_t kMaxRememberedModels = 4096;

// Pods are drained and then deleted, and nobody undoes those drains.
constexpr size_t kMaxDrainsOfAbsentEngines = 1024;

// A new engine lists its models within milliseconds, unless it is down.
constexpr Duration kTimeToListModels = std::chrono::seconds(2);

// The same after a restart and on every replica.
std::string id_of(const EngineSpec& spec) {
  return uuid_of_name(spec.name.empty() ? spec.url : spec.name);
}

}  // namespace

Fleet::Fleet() { publish(); }

void Fleet::set_membership(Membership membership) {
  StringMap<Member> earlier;
  for (Member& member : members_) earlier.emplace(member.engine->url, std::move(member));
  members_.clear();
  for (EngineSpec& spec : membership.engines) {
    Member member;
    auto stays = earlier.find(spec.url);
    if (stays != earlier.end() && stays->second.spec->name == spec.name) {
      member = std::move(earlier.extract(stays).mapped());
    } else {
      if (spec.models.empty()) models_due_by_ = Clock::now() + kTimeToListModels;
      member.engine = engine_for(spec);
      member.joined_at_unix_s = static_cast<int64_t>(unix_seconds());
      member.asleep = std::ranges::count(membership.joining_asleep, spec.url) > 0;
      member.drained = std::ranges::count(drained_ids_, member.engine->id) > 0;
      log::info("Engine {} joined with id {}", spec.url, member.engine->id);
      if (member.drained) log::info("Engine {} is still drained", spec.url);
    }
    describe(member, std::move(spec));
    members_.push_back(std::move(member));
  }
  note_departures(earlier);
  aliases_ = std::move(membership.aliases);
  pool_rules_ = std::make_shared<PoolRules>(std::move(membership.pool_rules));
  declared_models_ = std::move(membership.declared_models);
  if (membership.still_listing && !still_listing_)
    models_due_by_ = Clock::now() + kTimeToListModels;
  still_listing_ = membership.still_listing;
  auto has_models = [](const Member& member) { return !member.spec->models.empty(); };
  has_been_discovered_ |= !still_listing_ && (members_.empty() || !declared_models_.empty() ||
                                              std::ranges::any_of(members_, has_models));
  for (const std::string& name : declared_models_) remember_model(name, false);
  forget_surplus_models();
  publish();
}

bool Fleet::set_drained(const std::string& id, bool drained) {
  const auto member =
      std::ranges::find_if(members_, [&](const Member& each) { return each.engine->id == id; });
  const bool was_drained = std::erase(drained_ids_, id) > 0;
  if (member == members_.end() && !was_drained) return false;
  if (drained) drained_ids_.push_back(id);
  forget_surplus_drains();
  if (member != members_.end() && std::exchange(member->drained, drained) != drained) {
    log::info("Engine {} {}", member->engine->url,
              drained ? "is drained and gets no new requests" : "is no longer drained");
    publish();
  }
  return true;
}

void Fleet::forget_adapter(const std::string& name) {
  const SharedSnapshot fleet = snapshot();
  const FleetModel* model = fleet->find_model(name);
  if (model == nullptr || !model->is_gone_adapter()) return;
  if (std::ranges::count(declared_models_, name) > 0) return;
  known_models_.erase(name);
  publish();
}

void Fleet::set_models(std::string_view url, std::vector<ServedModel> models) {
  Member* member = find_member(url);
  if (member == nullptr || member->spec->models == models) return;
  EngineSpec spec = *member->spec;
  spec.models = std::move(models);
  describe(*member, std::move(spec));
  forget_surplus_models();
  publish();
}

void Fleet::set_asleep(std::string_view url, bool asleep) {
  if (!asleep && std::ranges::count(falling_asleep_, url) > 0) return;
  Member* member = find_member(url);
  if (member != nullptr && std::exchange(member->asleep, asleep) != asleep) publish();
}

void Fleet::begin_sleep_call(const std::string& url) {
  falling_asleep_.push_back(url);
  set_asleep(url, true);
}

void Fleet::end_sleep_call(const std::string& url) {
  falling_asleep_.erase(std::ranges::find(falling_asleep_, url));
}

void Fleet::set_ejected(std::string_view url, bool ejected) {
  Member* member = find_member(url);
  if (member != nullptr && std::exchange(member->ejected, ejected) != ejected) publish();
}

void Fleet::set_model_failing(std::string_view url, const std::string& model, bool failing) {
  Member* member = find_member(url);
  if (member == nullptr) return;
  bool was_failing = std::erase(member->failing_models, model) > 0;
  if (failing) member->failing_models.push_back(model);
  if (was_failing != failing) publish();
}

void Fleet::observe(std::function<void(const SharedSnapshot&)> observer) {
  observers_.emplace_back(std::move(observer))(snapshot());
}

Member* Fleet::find_member(std::string_view url) {
  auto found = std::find_if(members_.begin(), members_.end(),
                            [url](const Member& member) { return member.engine->url == url; });
  return found == members_.end() ? nullptr : &*found;
}

std::shared_ptr<Engine> Fleet::engine_for(const EngineSpec& spec) {
  std::string id = id_of(spec);
  size_t slot = living_.size();
  for (size_t i = living_.size(); i-- > 0;) {
    auto engine = living_[i].lock();
    if (!engine) {
      slot = i;
    } else if (engine->url == spec.url && engine->id == id) {
      return engine;
    }
  }
  auto engine = std::make_shared<Engine>(spec.url, std::move(id), static_cast<EngineSlot>(slot));
  if (slot == living_.size()) living_.emplace_back();
  living_[slot] = engine;
  return engine;
}

void Fleet::describe(Member& member, EngineSpec spec) {
  if (!member.spec || *member.spec != spec) {
    std::erase_if(member.failing_models, [&](const std::string& name) {
      return std::ranges::count(spec.models, name, &ServedModel::name) == 0;
    });
    member.engine->set_traits(spec.traits);
    member.spec = std::make_shared<const EngineSpec>(std::move(spec));
  }
  for (const ServedModel& model : member.spec->models)
    remember_model(model.name, !model.parent.empty());
}

void Fleet::note_departures(const StringMap<Member>& departed) {
  std::erase_if(former_members_, [&](const FormerMember& former) {
    const std::shared_ptr<Engine> engine = former.engine.lock();
    return !engine || engine->own_in_flight() == 0 ||
           std::ranges::count(members_, engine, &Member::engine) > 0;
  });
  // Even an idle one is kept for now, since a request may be about to take its lease.
  for (const auto& [url, member] : departed) {
    log::info("Engine {} left", url);
    former_members_.push_back({member.engine, member.spec, member.joined_at_unix_s});
  }
}

void Fleet::forget_surplus_drains() {
  if (drained_ids_.size() <= kMaxDrainsOfAbsentEngines + members_.size()) return;
  const SharedSnapshot fleet = snapshot();
  auto is_absent = [&](const std::string& id) { return fleet->find_engine(id) == nullptr; };
  drained_ids_.erase(std::ranges::find_if(drained_ids_, is_absent));
}

void Fleet::remember_model(const std::string& name, bool is_adapter) {
  known_models_.try_emplace(name, static_cast<int64_t>(unix_seconds())).first->second.is_adapter =
      is_adapter;
}

void Fleet::forget_surplus_models() {
  if (known_models_.size() <= kMaxRememberedModels) return;
  StringMap<KnownModel> unused = known_models_;
  for (const std::string& name : declared_models_) unused.erase(name);
  for (const Member& member : members_) {
    for (const ServedModel& model : member.spec->models) unused.erase(model.name);
  }
  while (known_models_.size() > kMaxRememberedModels && !unused.empty()) {
    auto oldest = std::min_element(unused.begin(), unused.end(), [](auto& a, auto& b) {
      return a.second.first_seen_unix_s < b.second.first_seen_unix_s;
    });
    known_models_.erase(oldest->first);
    unused.erase(oldest);
  }
}

// An adapter's card leaves the length to its base model's.
static uint32_t context_of(const ServedModel& model, const EngineSpec& spec) {
  const auto base = std::ranges::find(spec.models, model.parent, &ServedModel::name);
  const uint32_t stated = (base == spec.models.end() ? model : *base).context_tokens;
  return stated > 0 ? stated : UINT32_MAX;
}

void Fleet::publish() {
  auto next = std::make_shared<Snapshot>();
  next->members = members_;
  next->former_members = former_members_;
  next->aliases = aliases_;
  next->pool_rules = pool_rules_;
  next->awaiting_models = still_listing_;
  next->models_due_by = models_due_by_;
  next->has_been_discovered = has_been_discovered_;
  struct Usable {
    std::vector<Candidate> healthy;
    std::vector<Candidate> ejected;
    std::vector<Candidate> drained;
  };
  StringMap<Usable> usable;
  for (const Member& member : members_) {
    next->awaiting_models |= member.spec->models.empty();
    for (const ServedModel& model : member.spec->models) {
      ServedModel& described = next->models[model.name].model;
      if (described.name.empty() || (described.card.empty() && !model.card.empty())) {
        described = model;
      }
      const auto& failing = member.failing_models;
      if (member.asleep || std::count(failing.begin(), failing.end(), model.name) > 0) continue;
      Usable& engines = usable[model.name];
      auto& undrained = member.ejected ? engines.ejected : engines.healthy;
      (member.drained ? engines.drained : undrained)
          .push_back({member.engine, model.label, context_of(model, *member.spec),
                      member.spec->role_in_splits(), member.spec->traits.kind});
    }
  }
  for (const auto& [name, known] : known_models_) {
    FleetModel& model = next->models[name];
    model.is_listed = !model.model.name.empty();
    model.was_adapter = known.is_adapter;
    model.model.name = name;
    model.first_seen_unix_s = known.first_seen_unix_s;
    // An ejected engine is a better chance than none.
    Usable& engines = usable[name];
    if (engines.healthy.empty()) engines.healthy.swap(engines.ejected);
    model.candidates = std::make_shared<const Candidates>(std::move(engines.healthy));
    model.ejected = std::move(engines.ejected);
    model.drained = std::move(engines.drained);
  }
  SharedSnapshot published = std::move(next);
  snapshot_.set(published);
  for (const auto& observer : observers_) observer(published);
}

}  // namespace warmroute
