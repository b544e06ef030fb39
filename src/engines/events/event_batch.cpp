#include "engines/events/event_batch.h"

#include <algorithm>
#include <functional>

#include "lib/base/big_endian.h"
#include "lib/base/text.h"
#include "lib/msgpack/reader.h"

namespace warmroute {
namespace {

using msgpack::Kind;
using msgpack::Reader;

constexpr uint64_t kMaxBlockTokens = 1 << 20;
// Both take far more room decoded than in a frame.
constexpr size_t kMaxNames = 1 << 21;
constexpr size_t kMaxEvents = 1 << 18;

enum class Type { unstated, stored, removed, cleared, unknown };

Type type_named(std::string_view name) {
  if (name == "BlockRemoved") return Type::removed;
  if (name == "BlockStored") return Type::stored;
  return name == "AllBlocksCleared" ? Type::cleared : Type::unknown;
}

enum class Field {
  type,
  block_hashes,
  parent_block_hash,
  token_ids,
  block_size,
  lora_id,
  medium,
  lora_name,
  extra_keys,
  group_idx,
  kv_cache_spec_kind,
  kv_cache_spec_sliding_window,
  // Only maps have these.
  cache_salt,
  request_cache_salt,
  ownership,
  unknown,
};

// In the order of Field, which is also that of a BlockStored in an array.
constexpr std::string_view kFieldNames[] = {
    "type",       "block_hashes",       "parent_block_hash",
    "token_ids",  "block_size",         "lora_id",
    "medium",     "lora_name",          "extra_keys",
    "group_idx",  "kv_cache_spec_kind", "kv_cache_spec_sliding_window",
    "cache_salt", "request_cache_salt", "ownership"};
constexpr Field kRemovedFields[] = {Field::type, Field::block_hashes, Field::medium,
                                    Field::group_idx};

Field field_named(std::string_view name) {
  size_t index = 0;
  // Unrolled, each comparison is with a constant, and needs no call.
#pragma GCC unroll 16
  for (std::string_view known : kFieldNames) {
    if (name == known) break;
    ++index;
  }
  return static_cast<Field>(index);
}

Field field_at(size_t position, Type type) {
  if (type == Type::removed) {
    return position < std::size(kRemovedFields) ? kRemovedFields[position] : Field::unknown;
  }
  if (position > 0 && type != Type::stored) return Field::unknown;
  return position < static_cast<size_t>(Field::cache_salt) ? static_cast<Field>(position)
                                                           : Field::unknown;
}

// A whole digest is cut to its last 8 bytes, which is what the engine sends by default.
uint64_t read_name(Reader& reader) {
  Reader as_digest = reader;
  uint64_t name = reader.integer();
  if (reader.ok()) return name;
  reader = as_digest;
  return from_big_endian(reader.binary());
}

Tier tier_of(std::string_view medium) {
  if (medium.empty() || equals_ignoring_case(medium, "GPU")) return Tier::gpu;
  return starts_with_ignoring_case(medium, "CPU") ? Tier::cpu : Tier::storage;
}

KvEvent::Attention attention_of(std::string_view kind) {
  if (kind.empty()) return KvEvent::Attention::unstated;
  bool is_full = kind.ends_with("full_attention") || kind == "mla_attention";
  return is_full ? KvEvent::Attention::full : KvEvent::Attention::partial;
}

// A block's extra keys are, without tags: the adapter's name, media, the salt (on a prompt's
// first block) and a digest of embeddings. Those that a request cannot reproduce are mixed into
// the block's content, so that matching stops there.
void apply_extra_keys(Reader& reader, bool starts_prompt, StoredBlocks& blocks, uint64_t& content) {
  if (reader.take_nil()) return;
  size_t count = reader.array();
  for (size_t i = 0; i < count; ++i) {
    std::string_view key = reader.skip();
    Reader as_text(key);
    std::string_view text = as_text.text();
    if (i == 0 && !text.empty() && text == blocks.adapter) continue;
    if (starts_prompt && i + 1 == count && as_text.ok()) {
      blocks.cache_salt = text;
    } else {
      content = chain_hash(content, std::hash<std::string_view>()(key));
    }
  }
}

}  // namespace

struct EventBatch::Fields {
  std::vector<uint64_t>& names;
  std::vector<uint32_t>& tokens;
  const size_t first_name = names.size();
  Type type = Type::unstated;
  bool has_names = false;
  bool has_tokens = false;
  uint64_t block_size = 0;
  bool has_adapter_id = false;
  std::string_view extra_keys;  // still encoded
  std::optional<std::string_view> request_salt;
  KvEvent event;

  void read_event(Reader& reader) {
    event.is_map = reader.peek() == Kind::map;
    if (event.is_map) {
      read_map(reader);
    } else {
      size_t count = reader.array();
      for (size_t position = 0; position < count; ++position) {
        const Field field = field_at(position, type);
        // SGLang has a map with the salt there.
        const bool is_nested = field == Field::lora_name && reader.peek() == Kind::map;
        is_nested ? read_map(reader) : read(field, reader);
      }
    }
  }

  void read_map(Reader& reader) {
    for (size_t left = reader.map(); left > 0; --left) {
      Field field = field_named(reader.text());
      read(type == Type::unknown ? Field::unknown : field, reader);
    }
  }

  // Under EAGLE speculation SGLang sends each token in a pair with the next.
  void read_tokens(Reader& reader) {
    Reader pairs = reader;
    const size_t count = pairs.array();
    if (count == 0 || pairs.peek() != Kind::array) return reader.small_integers(tokens);
    tokens.resize(count);
    for (uint32_t& token : tokens) {
      if (pairs.array() != 2) pairs.fail();
      token = static_cast<uint32_t>(pairs.integer());
      pairs.skip();
    }
    reader = pairs;
  }

  void read(Field field, Reader& reader) {
    // It overrides the engine's own namespace, even if it is nil.
    if (field == Field::request_cache_salt) request_salt = "";
    if (reader.take_nil()) return;
    switch (field) {
      case Field::type:
        type = type_named(reader.text());
        return;
      case Field::block_hashes:
        has_names = true;
        for (size_t left = reader.array(); left > 0 && reader.ok(); --left) {
          names.push_back(read_name(reader));
          if (names.size() > kMaxNames) reader.fail();
        }
        return;
      case Field::parent_block_hash:
        event.blocks.parent = read_name(reader);
        return;
      case Field::token_ids:
        has_tokens = true;
        return read_tokens(reader);
      case Field::block_size:
        block_size = reader.integer();
        return;
      case Field::lora_id:
        has_adapter_id = reader.integer() != 0;
        return;
      case Field::medium:
        event.blocks.tier = tier_of(reader.text());
        return;
      case Field::lora_name:
        event.blocks.adapter = reader.text();
        return;
      case Field::extra_keys:
        extra_keys = reader.skip();
        return;
      case Field::group_idx:
        event.group = reader.integer();
        return;
      case Field::kv_cache_spec_kind:
        event.attention = attention_of(reader.text());
        return;
      case Field::kv_cache_spec_sliding_window:
        event.window_tokens =
            static_cast<uint32_t>(std::min<uint64_t>(reader.integer(), INT32_MAX));
        return;
      case Field::cache_salt:
        event.blocks.cache_salt = reader.text();
        return;
      case Field::request_cache_salt:
        request_salt = reader.text();
        return;
      case Field::ownership:
        event.has_owner = !reader.text().empty();
        return;
      case Field::unknown:
        reader.skip();
    }
  }
};

bool EventBatch::add_contents(const Fields& fields, KvEvent& event) {
  size_t count = names_.size() - fields.first_name;
  StoredBlocks& blocks = event.blocks;
  if (tokens_.size() / blocks.block_tokens > count) {
    // A sliding window skips blocks, and does not say which.
    event.attention = KvEvent::Attention::partial;
    return true;
  }
  if (tokens_.size() / blocks.block_tokens < count) return false;
  contents_.resize(names_.size());
  std::span<uint64_t> contents = std::span(contents_).subspan(fields.first_name);
  for (size_t i = 0; i < count; ++i) {
    contents[i] = content_hash({&tokens_[i * blocks.block_tokens], blocks.block_tokens});
  }
  blocks.hides_adapter = fields.has_adapter_id && blocks.adapter.empty();
  blocks.may_hide_salt = fields.extra_keys.empty() && blocks.cache_salt.empty();
  blocks.cache_salt = fields.request_salt.value_or(blocks.cache_salt);
  if (fields.extra_keys.empty()) return true;
  Reader reader(fields.extra_keys);
  size_t described = std::min(reader.array(), count);
  for (size_t i = 0; i < described; ++i) {
    apply_extra_keys(reader, i == 0 && !blocks.parent, blocks, contents[i]);
  }
  return reader.ok();
}

// vLLM sends an event for each evicted block, and the index is much faster with many at once.
bool EventBatch::extend_last_removal(const KvEvent& removal, const Extent& extent) {
  if (events_.empty()) return false;
  const KvEvent& last = events_.back();
  Extent& last_extent = extents_.back();
  if (last.kind != removal.kind || last.group != removal.group ||
      last.blocks.tier != removal.blocks.tier || last.has_owner != removal.has_owner ||
      last_extent.first + last_extent.count != extent.first) {
    return false;
  }
  last_extent.count += extent.count;
  return true;
}

bool EventBatch::add_event(Fields& fields) {
  KvEvent& event = fields.event;
  Extent extent{fields.first_name, names_.size() - fields.first_name, false};
  if (fields.type == Type::cleared) {
    event.kind = KvEvent::Kind::cleared;
  } else if (fields.type == Type::unknown) {
    return true;
  } else if (fields.type == Type::unstated || !fields.has_names ||
             fields.block_size > kMaxBlockTokens) {
    return false;
  } else if (fields.type == Type::removed) {
    event.kind = KvEvent::Kind::removed;
    if (extend_last_removal(event, extent)) return true;
  } else {
    event.blocks.block_tokens = static_cast<uint32_t>(fields.block_size);
    if (!fields.has_tokens) return false;
    if (!tokens_.empty()) {
      if (fields.block_size == 0 || !add_contents(fields, event)) return false;
      extent.has_contents = contents_.size() == names_.size();
    }
  }
  events_.push_back(event);
  extents_.push_back(extent);
  return true;
}

bool EventBatch::decode(std::string_view payload) {
  events_.clear();
  extents_.clear();
  names_.clear();
  contents_.clear();
  rank_.reset();
  malformed_events_ = 0;

  Reader reader(payload);
  size_t parts = reader.array();
  if (parts < 2) return false;
  reader.skip();  // the time
  for (size_t left = reader.array(); left > 0 && reader.ok(); --left) {
    if (names_.size() > kMaxNames || events_.size() == kMaxEvents) return false;
    Reader at_event = reader;
    Fields fields{names_, tokens_};
    fields.read_event(reader);
    if (reader.ok() && add_event(fields)) continue;
    ++malformed_events_;
    reader = at_event;
    reader.skip();
  }
  if (parts > 2 && !reader.take_nil()) {
    uint64_t rank = reader.integer();
    if (rank >= kMaxRanks) return false;
    rank_ = static_cast<uint32_t>(rank);
  }
  // Take the spans last, because the buffers may have been reallocated until now.
  for (size_t i = 0; i < events_.size(); ++i) {
    auto [first, count, has_contents] = extents_[i];
    events_[i].blocks.names = std::span(names_).subspan(first, count);
    if (has_contents) events_[i].blocks.contents = std::span(contents_).subspan(first, count);
  }
  return reader.ok();
}

}  // namespace warmroute
