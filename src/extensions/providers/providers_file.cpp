#include "extensions/providers/providers_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "lib/base/environment.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/config_file/document.h"
#include "lib/net/outbound_proxy.h"
#include "lib/telemetry/log.h"

namespace warmroute {
namespace {

using Kind = DocumentNode::Kind;

constexpr double kMaxTimeoutSeconds = 86400;
constexpr int64_t kMaxRetries = 100;

// A key with no value counts as absent.
const DocumentNode* child(const DocumentNode& map, std::string_view key) {
  auto found = std::ranges::find(map.children, key, &DocumentNode::key);
  return found == map.children.end() || found->kind == Kind::null ? nullptr : &*found;
}

Read<> check_keys(const DocumentNode& map, std::string_view what,
                  std::initializer_list<std::string_view> known) {
  if (map.kind != Kind::map) return mistake(map, fmt::format("{} must be a map", what));
  std::set<std::string_view> seen;
  for (const DocumentNode& member : map.children) {
    if (!seen.insert(member.key).second) return mistake(member, member.key + " is given twice");
    if (std::ranges::count(known, member.key) > 0) continue;
    log::warning("The providers file has the unknown key '{}' on line {}", member.key, member.line);
  }
  return {};
}

Read<std::string> text_in(const DocumentNode& node, std::string_view what) {
  const std::string_view text = trim_value(node.text);
  if (text.empty()) return mistake(node, fmt::format("{} must be some text", what));
  if (!is_utf8(text)) return mistake(node, "this is not UTF-8: save the file as UTF-8");
  return std::string(text);
}

Read<std::string> text_of(const DocumentNode& map, std::string_view key,
                          std::string_view fallback = {}) {
  const DocumentNode* node = child(map, key);
  if (node == nullptr && !fallback.empty()) return std::string(fallback);
  if (node == nullptr) return mistake(map, fmt::format("{} is missing", key));
  return text_in(*node, key);
}

Read<> read_address(const DocumentNode& node, Provider& provider) {
  auto type = text_of(node, "type");
  if (!type) return fail(type.error());
  if (*type != "openai") return mistake(*child(node, "type"), "the only type is openai");
  auto base = text_of(node, "api_base");
  if (!base) return fail(base.error());
  while (base->ends_with('/')) base->pop_back();
  const DocumentNode& place = *child(node, "api_base");
  auto url = Url::parse(*base);
  if (!url) return mistake(place, "api_base: " + url.error());
  if (url->target.find('?') != std::string::npos) return mistake(place, "api_base has a query");
  if (url->target.ends_with("/v1")) {
    return mistake(place, "api_base must leave out /v1, since each route's path has it");
  }
  provider.base_url = std::move(*base);
  provider.base_path = std::exchange(url->target, {});
  provider.origin = std::move(*url);
  return {};
}

Read<> read_headers(const DocumentNode& node, http::Headers& headers) {
  auto variable = text_of(node, "api_key_env_var", "OPENAI_API_KEY");
  if (!variable) return fail(variable.error());
  const std::string key = environment_variable(*variable);
  if (key.empty()) {
    // Someone may have written the key itself here.
    const bool is_name = std::ranges::all_of(*variable, [](unsigned char c) {
      return std::isupper(c) != 0 || std::isdigit(c) != 0 || c == '_';
    });
    return mistake(node, fmt::format("the environment variable {} is unset or empty",
                                     is_name ? *variable : "that api_key_env_var names"));
  }
  headers.add_bearer(key);
  const DocumentNode* custom = child(node, "custom_headers");
  if (custom == nullptr) return {};
  if (custom->kind != Kind::map) return mistake(*custom, "custom_headers must be a map");
  for (const DocumentNode& header : custom->children) {
    if (!http::is_header_name(header.key) || http::is_framing_header(header.key)) {
      return mistake(header, "a header of this name cannot be set");
    }
    if (header.kind != Kind::scalar) return mistake(header, header.key + " must be some text");
    headers.remove(header.key).add(header.key, header.text);
  }
  return {};
}

Read<> choose_proxy(const DocumentNode& node, Provider& provider) {
  Url& origin = provider.origin;
  auto proxy = http::proxy_for(origin.host, origin.tls);
  if (!proxy) return mistake(node, proxy.error());
  origin.proxy = std::move(*proxy);
  // With TLS they go in CONNECT, where the provider cannot see them.
  const std::string credentials = origin.proxy && !origin.tls ? origin.proxy->authorization() : "";
  if (!credentials.empty()) provider.headers.add("Proxy-Authorization", credentials);
  return {};
}

Read<> read_timeout(const DocumentNode& node, Provider& provider) {
  if (const DocumentNode* timeout = child(node, "timeout")) {
    const double seconds = parse_real(trim_value(timeout->text)).value_or(0);
    if (!(seconds > 0 && seconds <= kMaxTimeoutSeconds)) {
      return mistake(*timeout, "timeout must be seconds, above 0 and at most 86400");
    }
    provider.timeout = from_seconds(seconds);
  }
  if (const DocumentNode* retries = child(node, "max_retries")) {
    provider.max_retries = parse_integer(trim_value(retries->text)).value_or(-1);
    if (provider.max_retries < 0 || provider.max_retries > kMaxRetries) {
      return mistake(*retries, "max_retries must be a whole number from 0 to 100");
    }
  }
  return {};
}

Read<Provider::Model> read_model(const DocumentNode& node) {
  auto id = check_keys(node, "a model", {"id", "type", "aliases"}).and_then([&] {
    return text_of(node, "id");
  });
  if (!id) return fail(id.error());
  Provider::Model model{std::move(*id)};
  const DocumentNode* aliases = child(node, "aliases");
  if (aliases == nullptr) return model;
  if (aliases->kind != Kind::list) return mistake(*aliases, "aliases must be a list");
  for (const DocumentNode& alias : aliases->children) {
    auto name = text_in(alias, "an alias");
    if (!name) return fail(name.error());
    if (*name != model.id) model.aliases.push_back(std::move(*name));
  }
  return model;
}

Read<> read_models(const DocumentNode& node, Provider& provider, std::set<std::string>& taken) {
  const DocumentNode* models = child(node, "models");
  if (models == nullptr) {
    log::warning("Provider {} has no models, so it gets no requests", provider.name);
    return {};
  }
  if (models->kind != Kind::list) return mistake(*models, "models must be a list");
  for (const DocumentNode& item : models->children) {
    auto model = read_model(item);
    if (!model) return fail(model.error());
    std::vector<std::string> names = model->aliases;
    names.push_back(model->id);
    for (const std::string& name : names) {
      if (!taken.insert(name).second) return mistake(item, "'" + name + "' names two models");
    }
    provider.models.push_back(std::move(*model));
  }
  return {};
}

Read<Provider> read_provider(const DocumentNode& node, std::set<std::string>& model_names) {
  Provider provider;
  return check_keys(node, "a provider",
                    {"name", "type", "api_base", "api_key_env_var", "timeout", "max_retries",
                     "custom_headers", "models"})
      .and_then([&] { return text_of(node, "name"); })
      .map([&](std::string name) { provider.name = std::move(name); })
      .and_then([&] { return read_address(node, provider); })
      .and_then([&] { return read_headers(node, provider.headers); })
      .and_then([&] { return choose_proxy(node, provider); })
      .and_then([&] { return read_timeout(node, provider); })
      .and_then([&] { return read_models(node, provider, model_names); })
      .map([&] { return std::move(provider); });
}

Read<std::vector<Provider>> read_providers(std::string_view bytes) {
  auto root = parse_document(bytes, FileFormat::either);
  if (!root) return fail(root.error());
  if (auto held = check_keys(*root, "the file", {"external_providers"}); !held) {
    return fail(held.error());
  }
  const DocumentNode* list = child(*root, "external_providers");
  if (list == nullptr || list->kind != Kind::list) {
    return mistake(*root, "the file must hold a list named external_providers");
  }
  std::vector<Provider> providers;
  std::set<std::string> model_names;
  for (const DocumentNode& node : list->children) {
    auto provider = read_provider(node, model_names);
    if (!provider) return fail(provider.error());
    if (std::ranges::count(providers, provider->name, &Provider::name) > 0) {
      return mistake(node, "two providers are named '" + provider->name + "'");
    }
    providers.push_back(std::move(*provider));
  }
  return providers;
}

}  // namespace

Result<std::vector<Provider>> read_providers_file(const std::string& path) {
  return read_file(path)
      .and_then([&](const std::string& bytes) {
        return read_providers(bytes).map_error([&](const DocumentError& error) {
          return fmt::format("{}:{}: {}", path, error.line, error.cause);
        });
      })
      .map_error([](const std::string& cause) { return "--external-providers-config: " + cause; });
}

}  // namespace warmroute
