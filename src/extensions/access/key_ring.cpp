#include "extensions/access/key_ring.h"

#include <fmt/format.h>
#include <openssl/crypto.h>

#include <algorithm>
#include <optional>

#include "lib/base/environment.h"
#include "lib/base/text.h"
#include "lib/config_file/document.h"
#include "lib/flags/value.h"

namespace warmroute {
namespace {

using Kind = DocumentNode::Kind;

std::optional<Sha256> digest_from_hex(std::string_view hex) {
  Sha256 digest;
  if (hex.size() != digest.size() * 2) return std::nullopt;
  for (size_t i = 0; i < digest.size(); ++i) {
    int high = hex_value(hex[2 * i]);
    int low = hex_value(hex[2 * i + 1]);
    if (high < 0 || low < 0) return std::nullopt;
    digest[i] = high * 16 + low;
  }
  return digest;
}

// An empty list must not come to mean every model.
Result<std::vector<std::string>, DocumentError> model_list(const DocumentNode& node) {
  std::vector<std::string> models;
  for (std::string_view name : split_value(node.text, ',')) models.emplace_back(name);
  for (const DocumentNode& item : node.children) models.push_back(item.text);
  if (node.kind == Kind::map || models.empty() || std::ranges::count(models, "") > 0) {
    return mistake(node, "models must list at least one name; leave it out to allow all");
  }
  return models;
}

struct NumberField {
  std::string_view name;
  double ClientKey::* member;
  double least = 1;
};

constexpr NumberField kNumberFields[] = {{"requests_per_minute", &ClientKey::requests_per_minute},
                                         {"tokens_per_minute", &ClientKey::tokens_per_minute},
                                         {"tokens_per_day", &ClientKey::tokens_per_day},
                                         {"max_concurrent", &ClientKey::max_concurrent},
                                         {"weight", &ClientKey::weight, 0.001}};

// ${NAME}, $(NAME) and $NAME stand for a variable of the environment. Left as they are, they would
// be keys that anyone could guess.
Result<std::string, DocumentError> secret_in(const DocumentNode& field) {
  const std::string_view text = trim_value(field.text);
  const bool is_bracketed = (text.starts_with("${") && text.ends_with('}')) ||
                            (text.starts_with("$(") && text.ends_with(')'));
  const std::string_view name = is_bracketed ? text.substr(2, text.size() - 3)
                                             : text.substr(text.starts_with('$') ? 1 : text.size());
  const bool is_variable = !name.empty() && std::ranges::all_of(name, [&](char c) {
    return (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
           (is_bracketed && c >= 'a' && c <= 'z');
  });
  if (is_variable) {
    std::string value = environment_variable(std::string(name));
    if (value.empty())
      return mistake(field, field.key + " names an environment variable that is not set");
    return value;
  }
  if (text.find("${") != std::string_view::npos || text.starts_with("{{") ||
      text.starts_with("os.environ/")) {
    return mistake(
        field,
        field.key +
            " looks like a placeholder; to take it from the environment, write ${NAME} alone");
  }
  if (text.empty()) return mistake(field, field.key + " is empty");
  return std::string(text);
}

Result<void, DocumentError> read_field(const DocumentNode& field, ClientKey& key,
                                       std::optional<Sha256>& digest) {
  const std::string_view text = trim_value(field.text);
  if (field.key == "name") {
    key.name = text;
  } else if (field.key == "key" || field.key == "key_sha256") {
    if (digest) return mistake(field, "an entry has one key or key_sha256");
    const auto secret = secret_in(field);
    if (!secret) return fail(secret.error());
    digest = field.key == "key" ? sha256_of(*secret) : digest_from_hex(*secret);
    if (!digest) return mistake(field, "key_sha256 must be 64 hexadecimal digits");
  } else if (field.key == "admin" || field.key == "adapters") {
    const bool is_true = (field.key == "admin" ? key.admin : key.with_adapters) =
        equals_ignoring_case(text, "true");
    if (!is_true && !equals_ignoring_case(text, "false"))
      return mistake(field, field.key + " must be true or false");
  } else if (field.key == "models") {
    return model_list(field).map([&](auto models) { key.models = std::move(models); });
  } else if (field.key == "min_priority") {
    if (!flags::integer(key.min_priority).assign(text))
      return mistake(field, "min_priority must be a whole number");
  } else if (const auto* number = std::ranges::find(kNumberFields, field.key, &NumberField::name);
             number != std::end(kNumberFields)) {
    constexpr double kMostOfAnyLimit = 1e18;
    double& value = key.*number->member;
    if (!flags::real(value, number->least).assign(text)) {
      return mistake(field,
                     fmt::format("{} must be a number, {} or more", field.key, number->least));
    }
    value = std::min(value, kMostOfAnyLimit);
  } else {
    return mistake(
        field,
        "an entry has only name, key, key_sha256, admin, models, adapters, weight, min_priority, "
        "max_concurrent, requests_per_minute, tokens_per_minute and tokens_per_day");
  }
  return {};
}

Result<std::pair<Sha256, ClientKey>, DocumentError> read_entry(const DocumentNode& node) {
  if (node.kind != Kind::map) return mistake(node, "each entry must be a map with name and key");
  ClientKey key;
  std::optional<Sha256> digest;
  std::set<std::string_view> seen;
  for (const DocumentNode& field : node.children) {
    if (!seen.insert(field.key).second) return mistake(field, "this field is given twice");
    if (auto read = read_field(field, key, digest); !read) return fail(read.error());
  }
  if (key.name.empty() || !digest) return mistake(node, "each entry needs a name and a key");
  return std::pair(*digest, std::move(key));
}

double lower_rate(double a, double b) { return a == 0 || b == 0 ? a + b : std::min(a, b); }

void narrow(ClientKey& key, const ClientKey& other) {
  key.admin = key.admin && other.admin;
  key.with_adapters = key.with_adapters && other.with_adapters;
  key.min_priority = std::max(key.min_priority, other.min_priority);
  for (const NumberField& field : kNumberFields)
    key.*field.member = lower_rate(key.*field.member, other.*field.member);
  if (other.models.empty()) return;
  // A name or a glob of either stays if the other lists it too.
  std::vector<std::string> common;
  std::ranges::copy_if(key.models, std::back_inserter(common),
                       [&](const std::string& model) { return other.lists(model); });
  std::ranges::copy_if(other.models, std::back_inserter(common), [&](const std::string& model) {
    return key.lists(model) && std::ranges::count(key.models, model) == 0;
  });
  key.models = std::move(common);
  // No model has this name, and an empty list would allow all.
  if (key.models.empty()) key.models.emplace_back();
}

}  // namespace

Result<KeyRing> KeyRing::parse(std::string_view file_text, const std::string& path) {
  auto at = [&](size_t line, const std::string& cause) {
    return fail(path + ":" + std::to_string(line) + ": " + cause);
  };
  auto root = parse_document(file_text, FileFormat::either);
  // A parser's own message may quote the text, which is a key.
  if (!root) return at(root.error().line, "this is not valid YAML or JSON");
  if (root->children.size() != 1 || root->children[0].key != "keys" ||
      root->children[0].kind != Kind::list) {
    return at(root->line, "the file must hold one list, named keys");
  }
  KeyRing ring;
  std::set<Sha256> digests;
  for (const DocumentNode& node : root->children[0].children) {
    auto entry = read_entry(node);
    if (!entry) return at(entry.error().line, entry.error().cause);
    if (!digests.insert(entry->first).second) return at(node.line, "this key is listed twice");
    ring.entries_.push_back({entry->first, std::make_shared<ClientKey>(std::move(entry->second))});
  }
  std::ranges::sort(ring.entries_, {}, &Entry::digest);
  return ring;
}

std::shared_ptr<const ClientKey> KeyRing::find(std::string_view presented) const {
  // The search runs on digests, which a client cannot steer towards a key.
  const Sha256 digest = sha256_of(presented);
  auto found = std::ranges::lower_bound(entries_, digest, {}, &Entry::digest);
  bool equal = found != entries_.end() &&
               CRYPTO_memcmp(found->digest.data(), digest.data(), digest.size()) == 0;
  return equal ? found->key : nullptr;
}

std::shared_ptr<const ClientKey> KeyRing::named(std::string_view name) const {
  std::shared_ptr<ClientKey> common;
  for (const Entry& entry : entries_) {
    if (entry.key->name != name) continue;
    if (!common) common = std::make_shared<ClientKey>(*entry.key);
    narrow(*common, *entry.key);
  }
  return common;
}

bool KeyRing::has_daily_budgets() const {
  return std::ranges::any_of(entries_,
                             [](const Entry& entry) { return entry.key->tokens_per_day > 0; });
}

std::set<std::string_view> KeyRing::names() const {
  std::set<std::string_view> names;
  for (const Entry& entry : entries_) names.insert(entry.key->name);
  return names;
}

}  // namespace warmroute
