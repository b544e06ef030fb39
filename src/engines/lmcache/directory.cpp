#include "engines/lmcache/directory.h"

#include "engines/events/event_address.h"

namespace warmroute::lmcache {

bool is_at(const Member& member, std::string_view ip) {
  return comparable_host(member.engine->address.host) == ip;
}

EngineDirectory::EngineDirectory(SharedSnapshot snapshot) : snapshot_(std::move(snapshot)) {
  for (const Member& member : snapshot_->members) {
    const EngineSpec& spec = *member.spec;
    std::string_view instance = spec.lmcache_instance.empty() ? spec.name : spec.lmcache_instance;
    if (!instance.empty()) by_instance_[instance].push_back(&member);
    by_host_[comparable_host(member.engine->address.host)].push_back(&member);
  }
}

EngineDirectory::Members EngineDirectory::engines_of(std::string_view instance_id,
                                                     std::string_view ip) const {
  Members found;
  if (auto named = by_instance_.find(instance_id); named != by_instance_.end()) {
    // A worker reports its outbound address, which need not be the one that we reach it by.
    found = named->second;
    if (found.size() > 1) std::erase_if(found, [&](auto* member) { return !is_at(*member, ip); });
  } else if (auto hosted = by_host_.find(ip); hosted != by_host_.end()) {
    found = hosted->second;
    std::erase_if(found, [](auto* member) { return !member->spec->lmcache_instance.empty(); });
  }
  return found;
}

}  // namespace warmroute::lmcache
