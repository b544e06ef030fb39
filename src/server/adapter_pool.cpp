#include "server/adapter_pool.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <set>
#include <span>
#include <string_view>
#include <utility>

#include "lib/base/url.h"

namespace warmroute {
namespace {

using BaseNames = std::set<std::string_view>;

std::string_view base_name(const ServedModel& model) {
  return model.parent.empty() ? model.name : model.parent;
}

// Of the models that `is_wanted` accepts.
BaseNames bases_among(std::span<const Member> members, auto is_wanted) {
  BaseNames bases;
  for (const Member& member : members) {
    for (const ServedModel& model : member.spec->models) {
      if (is_wanted(model)) bases.insert(base_name(model));
    }
  }
  return bases;
}

BaseNames all_bases(std::span<const Member> members) {
  return bases_among(members, [](const ServedModel&) { return true; });
}

BaseNames bases_of_name(const Snapshot& fleet, std::string_view name) {
  return bases_among(fleet.members,
                     [name](const ServedModel& model) { return model.name == name; });
}

// vLLM can serve one set of weights under several names, so one pool may have several bases.
Result<BaseNames, ApiError> only_pool(const Snapshot& fleet) {
  BaseNames bases = all_bases(fleet.members);
  if (bases.empty()) return fail(openai_error(503, "server_error", "The fleet has no engines."));
  auto serves_them_all = [&](const Member& member) {
    return member.spec->models.empty() || all_bases({&member, 1}) == bases;
  };
  if (std::ranges::all_of(fleet.members, serves_them_all)) return bases;
  std::string names;
  for (std::string_view base : bases) names.append(names.empty() ? "" : ", ").append(base);
  return fail(openai_error(
      400, "invalid_request_error",
      fmt::format("The fleet has several base models, so name one with ?model=: {}.", names)));
}

Result<BaseNames, ApiError> pool_for(const OperatorCall& call, const Snapshot& fleet,
                                     const std::string& adapter) {
  const auto model = query_parameter(call.head.query, "model");
  if (!model) {
    BaseNames bases = bases_of_name(fleet, adapter);
    return bases.empty() ? only_pool(fleet) : std::move(bases);
  }
  const auto alias = fleet.aliases.find(*model);
  BaseNames bases = bases_of_name(fleet, alias == fleet.aliases.end() ? *model : alias->second);
  if (!bases.empty()) return bases;
  return fail(openai_error(404, "invalid_request_error",
                           fmt::format("No engine serves the model '{}'.", *model)));
}

}  // namespace

Result<std::vector<Member>, ApiError> engines_for_adapter(const OperatorCall& call,
                                                          const Snapshot& fleet,
                                                          const std::string& adapter) {
  if (query_parameter(call.head.query, "id")) {
    return named_engine(call, fleet).map([](const Member* one) { return std::vector{*one}; });
  }
  const auto bases = pool_for(call, fleet, adapter);
  if (!bases) return fail(bases.error());
  std::vector<Member> engines;
  std::ranges::copy_if(fleet.members, std::back_inserter(engines), [&](const Member& member) {
    return std::ranges::any_of(member.spec->models, [&](const ServedModel& model) {
      return bases->contains(base_name(model));
    });
  });
  return engines;
}

bool is_name_of_other_weights(const Snapshot& fleet, const std::vector<Member>& engines,
                              const std::string& name) {
  return !std::ranges::includes(all_bases(engines), bases_of_name(fleet, name));
}

}  // namespace warmroute
