#include "app/config/routes_file.h"

#include <algorithm>

#include "lib/base/text.h"
#include "lib/flags/words.h"
#include "lib/json/json_builder.h"

namespace warmroute {
namespace {

constexpr size_t kMaxRouteNameBytes = 200;
constexpr double kMostWeight = 1e9;

bool is_map(const DocumentNode& node) { return node.kind == DocumentNode::Kind::map; }

Read<std::string> read_name(const DocumentNode& node, std::string_view text,
                            std::string_view what) {
  text = trim_value(text);
  if (text.empty()) return mistake(node, fmt::format("expected the name of a {} here", what));
  if (!is_utf8(text)) return mistake(node, "this is not UTF-8: save the file as UTF-8");
  if (text.size() > kMaxRouteNameBytes ||
      std::ranges::any_of(text, [](unsigned char c) { return c < ' '; })) {
    return mistake(node, fmt::format("the name of a {} is one line of at most {} bytes", what,
                                     kMaxRouteNameBytes));
  }
  return std::string(text);
}

// A list's items, the names between the commas of a text, or else the one value.
std::vector<DocumentNode> items_in(const DocumentNode& node) {
  if (is_map(node)) return {node};
  std::vector<DocumentNode> items = node.children;
  for (std::string_view name : split_value(node.text, ',')) {
    items.push_back({DocumentNode::Kind::scalar, node.line, {}, std::string(name)});
  }
  return items;
}

// Calls `read` with each member and its key, in which a hyphen stands for an underscore.
Read<> for_each_member(const DocumentNode& node, const std::vector<std::string>& keys,
                       const auto& read) {
  std::vector<std::string> seen;
  for (const DocumentNode& member : node.children) {
    std::string key(trim_value(member.key));
    std::ranges::replace(key, '-', '_');
    if (std::ranges::count(keys, key) == 0) {
      return mistake(member, fmt::format("unknown key '{}' where {} may stand{}", member.key,
                                         flags::join(keys, ", "), flags::suggestion(key, keys)));
    }
    if (std::ranges::count(seen, key) > 0) return mistake(member, key + " is given twice");
    if (Read<> done = read(seen.emplace_back(key), member); !done) return done;
  }
  return {};
}

Read<> read_target_member(RouteTarget& target, std::string_view key, const DocumentNode& node) {
  if (key == "weight") {
    std::string_view text = trim_value(node.text);
    if (text.ends_with('%')) text.remove_suffix(1);
    if (flags::real(target.weight, 0, kMostWeight).assign(text)) return {};
    return mistake(node, "weight must be a number from 0 to 1000000000");
  }
  if (key != "label") {
    return read_name(node, node.text, key).map([&](std::string name) {
      (key == "model" ? target.model : target.provider) = std::move(name);
    });
  }
  for (const DocumentNode& item : items_in(node)) {
    Read<std::string> label = read_name(item, item.text, "label");
    if (!label) return fail(label.error());
    target.labels.push_back(std::move(*label));
  }
  if (target.labels.empty()) return mistake(node, "expected the name of a label here");
  return {};
}

Read<RouteTarget> read_target(const DocumentNode& node, bool has_weight) {
  RouteTarget target;
  std::vector<std::string> keys = {"model", "label", "provider"};
  if (has_weight) keys.emplace_back("weight");
  const Read<> read =
      is_map(node)
          ? for_each_member(node, keys, std::bind_front(read_target_member, std::ref(target)))
          : read_target_member(target, "model", node);
  if (!read) return fail(read.error());
  if (target.model.empty()) return mistake(node, "a target needs a model");
  if (!target.provider.empty() && !target.labels.empty()) {
    return mistake(node, "a label selects engines of the fleet, so it does not go with a provider");
  }
  std::ranges::sort(target.labels);
  const std::string place = target.provider + flags::join(target.labels, "+");
  target.name = place.empty() ? target.model : target.model + "@" + place;
  return target;
}

Read<> read_targets(const DocumentNode& node, bool have_weights,
                    std::vector<RouteTarget>& targets) {
  const std::vector<DocumentNode> items = items_in(node);
  auto has_weight = [](const DocumentNode& item) {
    return std::ranges::any_of(item.children, [](const DocumentNode& member) {
      return trim_value(member.key) == "weight";
    });
  };
  for (const DocumentNode& item : items) {
    Read<RouteTarget> target = read_target(item, have_weights);
    if (!target) return fail(target.error());
    if (std::ranges::count(targets, target->name, &RouteTarget::name) > 0) {
      return mistake(item, target->name + " is listed twice");
    }
    if (has_weight(item) != has_weight(items.front())) {
      return mistake(item, "give a weight to every target of a route, or to none");
    }
    targets.push_back(std::move(*target));
  }
  return {};
}

Read<RoutePlan> read_route(const DocumentNode& node) {
  Read<std::string> name = read_name(node, node.key, "route");
  if (!name) return fail(name.error());
  if (!is_map(node))
    return mistake(node, "route '" + *name + "' needs the key targets, indented below it");
  RoutePlan plan{.name = std::move(*name)};
  auto read_member = [&](std::string_view key, const DocumentNode& member) -> Read<> {
    if (key == "targets") return read_targets(member, true, plan.targets);
    if (key == "fallbacks") return read_targets(member, false, plan.fallbacks);
    const flags::Value time = key == "goal_first_token" ? flags::seconds(plan.goal.first_token)
                              : key == "goal_per_token"
                                  ? flags::seconds(plan.goal.per_token)
                                  : flags::seconds(plan.fall_back_after.emplace());
    const auto read = time.assign(trim_value(member.text));
    if (!read) return mistake(member, fmt::format("{}: {}", key, read.error().message));
    return {};
  };
  if (Read<> read = for_each_member(
          node, {"targets", "fallbacks", "fall_back_after", "goal_first_token", "goal_per_token"},
          read_member);
      !read) {
    return fail(read.error());
  }
  if (std::ranges::none_of(plan.targets,
                           [](const RouteTarget& target) { return target.weight > 0; })) {
    return mistake(node, "route '" + plan.name + "' needs a target with a weight above 0");
  }
  return plan;
}

Read<std::vector<RoutePlan>> read_routes(const DocumentNode& routes) {
  if (!is_map(routes) && routes.kind != DocumentNode::Kind::null) {
    return mistake(routes, "expected the names of routes as keys, each with its targets");
  }
  std::vector<RoutePlan> plans;
  for (const DocumentNode& node : routes.children) {
    Read<RoutePlan> plan = read_route(node);
    if (!plan) return fail(plan.error());
    if (std::ranges::count(plans, plan->name, &RoutePlan::name) > 0) {
      return mistake(node, "route '" + plan->name + "' is given twice");
    }
    plans.push_back(std::move(*plan));
  }
  return plans;
}

JsonArrayBuilder json_of_targets(const std::vector<RouteTarget>& targets, bool have_weights) {
  JsonArrayBuilder list;
  for (const RouteTarget& target : targets) {
    JsonObjectBuilder json;
    json.set("model", target.model);
    if (!target.labels.empty()) json.set("label", target.labels);
    if (!target.provider.empty()) json.set("provider", target.provider);
    list.push(have_weights ? json.set("weight", target.weight) : json);
  }
  return list;
}

std::string json_of_routes(const std::vector<RoutePlan>& plans) {
  JsonObjectBuilder routes;
  for (const RoutePlan& plan : plans) {
    JsonObjectBuilder json;
    json.set("targets", json_of_targets(plan.targets, true))
        .set("fallbacks", json_of_targets(plan.fallbacks, false));
    if (plan.fall_back_after) json.set("fall_back_after", to_seconds(*plan.fall_back_after));
    if (plan.goal.first_token > Duration())
      json.set("goal_first_token", to_seconds(plan.goal.first_token));
    if (plan.goal.per_token > Duration())
      json.set("goal_per_token", to_seconds(plan.goal.per_token));
    routes.set(plan.name, json);
  }
  return routes.take();
}

}  // namespace

Result<std::string, DocumentError> routes_as_json(const DocumentNode& routes) {
  return read_routes(routes).map(json_of_routes);
}

flags::Value routes_value(RouteSettings& settings) {
  auto assign = [&settings](std::string_view text) -> flags::Parsed<> {
    auto plans = parse_document(text, FileFormat::either).and_then(read_routes);
    if (!plans) return flags::unreadable(plans.error().cause);
    settings.plans = std::move(*plans);
    return {};
  };
  auto show = [&settings] { return settings.plans.empty() ? "" : json_of_routes(settings.plans); };
  return {flags::Value::Kind::text, "JSON", assign, show};
}

}  // namespace warmroute
