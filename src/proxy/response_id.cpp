#include "proxy/response_id.h"

#include <fmt/format.h>

#include <charconv>
#include <random>
#include <span>

#include "lib/base/sha256.h"

namespace warmroute {
namespace {

// The prefix, then in hexadecimal the conversation, a random part and, with a key, its mark.
constexpr std::string_view kOwnIdPrefix = "resp_wr";
constexpr size_t kConversationDigits = 8;
constexpr size_t kUnmarkedIdBytes = kOwnIdPrefix.size() + kConversationDigits + 24;
constexpr size_t kMarkBytes = 8;

// It need not be secret: a key that marks an id as its own gets an id that no engine holds.
std::string mark_of(std::string_view unmarked_id, const ClientKey& key) {
  const Sha256 digest = sha256_of(std::string(unmarked_id) + key.name);
  return fmt::format("{:02x}", fmt::join(std::span(digest).first(kMarkBytes), ""));
}

}  // namespace

std::string make_response_id(uint32_t conversation, const ClientKey* key) {
  // Without keys, the id is all that guards a response.
  thread_local std::random_device random;
  const std::string id = fmt::format("{}{:08x}{:08x}{:08x}{:08x}", kOwnIdPrefix, conversation,
                                     random(), random(), random());
  return key != nullptr ? id + mark_of(id, *key) : id;
}

std::optional<uint32_t> conversation_of_response(std::string_view id) {
  if (!id.starts_with(kOwnIdPrefix) || id.size() < kUnmarkedIdBytes) return std::nullopt;
  const char* digits = &id[kOwnIdPrefix.size()];
  uint32_t conversation = 0;
  std::from_chars(digits, digits + kConversationDigits, conversation, 16);
  return conversation;
}

ResponseAccess access_to_response(std::string_view id, const ClientKey* key) {
  if (key == nullptr || !id.starts_with(kOwnIdPrefix) || id.size() <= kUnmarkedIdBytes) {
    return ResponseAccess::unknown;
  }
  if (key->admin) return ResponseAccess::own;
  return id.substr(kUnmarkedIdBytes) == mark_of(id.substr(0, kUnmarkedIdBytes), *key)
             ? ResponseAccess::own
             : ResponseAccess::foreign;
}

}  // namespace warmroute
