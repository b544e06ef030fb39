#include "extensions/access/key_ring.h"

#include <openssl/crypto.h>

#include <algorithm>
#include <optional>

#include "lib/base/text.h"
#include "lib/config_file/document.h"

namespace warmroute {
namespace {

using Kind = DocumentNode::Kind;

auto mistake(const DocumentNode& node, std::string cause) {
  return fail(DocumentError{node.line, std::move(cause)});
}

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

Result<void, DocumentError> read_field(const DocumentNode& field, ClientKey& key,
                                       std::optional<Sha256>& digest) {
  const std::string_view text = trim_value(field.text);
  if (field.key == "name") {
    key.name = text;
  } else if (field.key == "key" || field.key == "key_sha256") {
    if (digest) return mistake(field, "an entry has one key or key_sha256");
    if (text.empty()) return mistake(field, field.key + " is empty");
    digest = field.key == "key" ? sha256_of(text) : digest_from_hex(text);
    if (!digest) return mistake(field, "key_sha256 must be 64 hexadecimal digits");
  } else if (field.key == "admin") {
    key.admin = equals_ignoring_case(text, "true");
    if (!key.admin && !equals_ignoring_case(text, "false"))
      return mistake(field, "admin must be true or false");
  } else if (field.key == "models") {
    return model_list(field).map([&](auto models) { key.models = std::move(models); });
  } else if (field.key == "requests_per_minute" || field.key == "tokens_per_minute") {
    const double rate = parse_real(text).value_or(0);
    if (rate < 1) return mistake(field, field.key + " must be a number, 1 or more");
    (field.key == "requests_per_minute" ? key.requests_per_minute : key.tokens_per_minute) = rate;
  } else {
    return mistake(field,
                   "an entry has only name, key, key_sha256, admin, models, requests_per_minute "
                   "and tokens_per_minute");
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
  key.requests_per_minute = lower_rate(key.requests_per_minute, other.requests_per_minute);
  key.tokens_per_minute = lower_rate(key.tokens_per_minute, other.tokens_per_minute);
  if (other.models.empty()) return;
  if (key.models.empty()) key.models = other.models;
  std::erase_if(key.models, [&](const std::string& model) { return !other.may_use(model); });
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

std::set<std::string_view> KeyRing::names() const {
  std::set<std::string_view> names;
  for (const Entry& entry : entries_) names.insert(entry.key->name);
  return names;
}

}  // namespace warmroute
