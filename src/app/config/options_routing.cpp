#include "app/config/options.h"
#include "app/config/routes_file.h"
#include "lib/http/message.h"
#include "placement/table.h"
#include "proxy/secret_headers.h"

namespace warmroute {
namespace {

std::vector<std::string> policy_names() {
  std::vector<std::string> names;
  for (const PolicyEntry& entry : policy_table()) names.emplace_back(entry.name);
  return names;
}

void add_policy_options(flags::Table& table, PolicySettings& policy) {
  add_reloadable(table, "goal-first-token", flags::seconds(policy.goal.first_token),
                 "auto: the time within which a first token should come.")
      .default_is("2, or more for a slow model");
  add_reloadable(table, "goal-per-token", flags::seconds(policy.goal.per_token),
                 "auto: the mean time that each later token should take at most.")
      .default_is("0.05, or more for a slow model");
  add_reloadable(table, "session-key", flags::text(policy.session_key, "NAME"),
                 "Header, or key of the body, that names a request's session.");
  add_reloadable(table, "prefix-min-match-length", flags::integer(policy.prefix_min_match_length),
                 "prefixaware: a match of fewer bytes of text counts as none.");
  table.add("prefix-index-bytes", flags::bytes(policy.prefix_index_bytes, 64 << 10),
            "Memory for remembering which prompts went where.");
  add_reloadable(table, "kv-aware-threshold", flags::integer(policy.kv_aware_threshold),
                 "kvaware: the most uncached tokens for which a match still counts.");
  add_reloadable(table, "loadaware-beta", flags::real(policy.loadaware_beta),
                 "loadaware: the weight of load against cached tokens.")
      .environment("LOADAWARE_BETA");
  add_reloadable(table, "priority-header", flags::text(policy.priority_header, "NAME"),
                 "priority: header that holds a request's priority. Lower is more urgent.");
  add_reloadable(table, "priority-field", flags::text(policy.priority_field, "NAME"),
                 "priority: key of the body that holds it, and that engines are given it in.");
  add_reloadable(table, "priority-default", flags::integer(policy.priority_default),
                 "priority: the priority of a request that names none.");
  add_reloadable(table, "priority-threshold", flags::integer(policy.priority_threshold),
                 "priority: requests below this go to the least loaded engine.")
      .default_is("the default priority");
  add_reloadable(table, "prefill-model-labels",
                 flags::list(policy.prefill_model_labels, "LABEL,..."),
                 "auto and disaggregated prefill: labels of the engines that prefill.");
  add_reloadable(table, "decode-model-labels", flags::list(policy.decode_model_labels, "LABEL,..."),
                 "auto and disaggregated prefill: labels of the engines that decode.");
}

void add_queue_options(flags::Table& table, QueueSettings& queue) {
  table.section("Queue");
  add_reloadable(
      table, "queue-max-requests", flags::integer(queue.max_requests),
      "The most requests that may wait at the router for one model. 0 turns holding off.");
  add_reloadable(table, "queue-max-bytes", flags::bytes(queue.max_bytes),
                 "The most bytes that their bodies may take.")
      .default_is("half of --max-buffered-size, and at most 512MiB");
  add_reloadable(table, "queue-max-wait", flags::positive_seconds(queue.max_wait),
                 "The longest that one may wait. Past any of these bounds the reply is 429.");
  add_reloadable(
      table, "queue-wait-for-engine", flags::seconds(queue.wait_for_engine),
      "How long a request for a model that has no engine waits for an autoscaler to start "
      "one. With 0 it gets 503 at once.");
}

void add_route_options(flags::Table& table, RouteSettings& routes) {
  table.section("Routes");
  add_reloadable(table, "routes", routes_value(routes),
                 "Names with weighted targets and fallbacks. In a config file this is a map.");
  add_reloadable(table, "unlisted-adapters-base",
                 flags::text(routes.base_of_unlisted_adapters, "MODEL"),
                 "Sends a name that nothing lists to this model's engines, whose LoRA resolver may "
                 "load an adapter of that name.");
}

void add_tenant_options(flags::Table& table, Settings& settings) {
  table.section("Tenants");
  std::string& header = settings.proxy.tenant_header;
  table.add("tenant-header", flags::text(header, "NAME"),
            "Without client keys, the header that names a request's tenant.");
  table.require([&header]() -> Result<> {
    if (is_secret_header(header))
      return fail("--tenant-header must not name a credential, since its value is logged");
    if (header.empty() || http::is_header_name(header)) return {};
    return fail("--tenant-header must be the name of a header, such as X-Team");
  });
  table
      .add("key-usage-file", flags::text(settings.access.usage_path, "FILE"),
           "Where the keys' daily budgets are kept across a restart.")
      .default_is("a file in $STATE_DIRECTORY or ~/.local/state/warmroute");
}

}  // namespace

void add_routing_options(flags::Table& table, Settings& settings) {
  table.section("Routing");
  add_reloadable(table, "routing-logic", flags::choice(settings.routing_logic, policy_names()),
                 "The policy that chooses an engine.");
  add_policy_options(table, settings.policy);
  table.require([&settings]() -> Result<> {
    if (settings.routing_logic != "session" || !settings.policy.session_key.empty()) return {};
    return fail("--routing-logic session needs --session-key");
  });
  add_route_options(table, settings.proxy.routes);
  add_queue_options(table, settings.queue);
  add_tenant_options(table, settings);
}

}  // namespace warmroute
