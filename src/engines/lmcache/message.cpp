#include "engines/lmcache/message.h"

#include <fmt/core.h>

#include <algorithm>

#include "lib/msgpack/from_json.h"
#include "lib/msgpack/reader.h"
#include "lib/msgpack/writer.h"

namespace warmroute::lmcache {
namespace {

using msgpack::Reader;
using msgpack::Writer;
using Type = Message::Type;

constexpr size_t kLongestText = 512;
constexpr size_t kMostKeys = 1 << 20;
constexpr size_t kLongestJson = 1 << 20;

struct KnownType {
  std::string_view name;
  Type type;
  std::string_view required_field;
};

constexpr KnownType kTypes[] = {
    {"BatchedKVOperationMsg", Type::operations, "operations"},
    {"KVAdmitMsg", Type::operations, "key"},
    {"KVEvictMsg", Type::operations, "key"},
    {"RegisterMsg", Type::registration, "ip"},
    {"HeartbeatMsg", Type::heartbeat, "ip"},
    {"DeRegisterMsg", Type::deregistration, "ip"},
    {"FullSyncStartMsg", Type::sync_start, "batch_count"},
    {"FullSyncBatchMsg", Type::sync_batch, "keys"},
    {"FullSyncEndMsg", Type::sync_end, "sync_id"},
    {"FullSyncStatusMsg", Type::sync_status, "sync_id"},
    {"BatchedP2PLookupMsg", Type::peer_lookup, "hashes"},
};

std::string_view short_text(Reader& reader) {
  std::string_view text = reader.text();
  if (text.size() > kLongestText) reader.fail();
  return reader.ok() ? text : std::string_view();
}

Message::Operation read_operation(Reader& reader) {
  std::optional<uint64_t> key;
  std::string_view kind;
  for (size_t left = reader.map(); left > 0; --left) {
    std::string_view field = reader.text();
    if (field == "key") {
      key = reader.integer();
    } else if (field == "op_type") {
      kind = reader.text();
    } else {
      reader.skip();
    }
  }
  if (!key || (kind != "admit" && kind != "evict")) reader.fail();
  return {key.value_or(0), kind == "admit"};
}

// False if the field is of no use here.
bool read_field(std::string_view field, Reader& reader, Message& message) {
  if (field == "instance_id") {
    message.instance_id = short_text(reader);
  } else if (field == "worker_id") {
    message.worker_id = static_cast<int64_t>(reader.integer());
  } else if (field == "ip") {
    message.ip = short_text(reader);
  } else if (field == "peer_init_url" || field == "distributed_url") {
    if (!reader.take_nil()) message.peer_url = short_text(reader);
  } else if (field == "location") {
    message.location = short_text(reader);
  } else if (field == "key") {
    message.operations.push_back({reader.integer()});
  } else if (field == "keys" || field == "hashes" || field == "operations") {
    for (size_t left = reader.array(); left > 0 && reader.ok(); --left) {
      message.operations.push_back(field == "operations" ? read_operation(reader)
                                                         : Message::Operation{reader.integer()});
      if (message.operations.size() > kMostKeys) reader.fail();
    }
  } else if (field == "sync_id") {
    message.sync_id = short_text(reader);
  } else if (field == "batch_id") {
    message.batch_id = reader.integer();
  } else if (field == "batch_count") {
    message.batch_count = reader.integer();
  } else {
    return false;
  }
  return true;
}

Result<Message> decode_msgpack(std::string_view payload) {
  Reader reader(payload);
  Message message;
  std::string_view type;
  std::vector<std::string_view> fields;
  for (size_t left = reader.map(); left > 0 && reader.ok(); --left) {
    std::string_view field = reader.text();
    if (field == "type") {
      type = short_text(reader);
    } else if (read_field(field, reader, message)) {
      if (std::ranges::count(fields, field) == 0) fields.push_back(field);
      if (!reader.ok()) return fail(fmt::format("the field {} cannot be read", field));
    } else {
      reader.skip();
    }
  }
  if (!reader.ok()) return fail("the message is not a whole msgpack map");
  const KnownType* known = std::ranges::find(kTypes, type, &KnownType::name);
  if (known == std::end(kTypes)) return fail(fmt::format("the type '{}' is not known", type));
  for (std::string_view required : {std::string_view("instance_id"), known->required_field}) {
    if (std::ranges::count(fields, required) == 0) {
      return fail(fmt::format("{} has no {}", type, required));
    }
  }
  message.type = known->type;
  if (type == "KVEvictMsg") message.operations.front().admits = false;
  return message;
}

Writer reply(std::string_view type, size_t fields) {
  Writer out;
  out.map(fields + 1).text("type").text(type);
  return out;
}

}  // namespace

Result<Message> decode(std::string_view payload) {
  if (!payload.starts_with('{')) return decode_msgpack(payload);
  if (payload.size() > kLongestJson) return fail("the JSON message is over 1 MiB");
  std::optional<std::string> converted = msgpack::from_json(payload);
  if (!converted) return fail("the message is not valid JSON");
  return decode_msgpack(*converted);
}

std::string registration_reply(std::string_view heartbeat_url) {
  Writer out = reply("RegisterRetMsg", 1);
  out.text("extra_config").map(heartbeat_url.empty() ? 0 : 1);
  if (!heartbeat_url.empty()) out.text("heartbeat_url").text(heartbeat_url);
  return out.take();
}

std::string heartbeat_reply(bool asks_for_sync) {
  Writer out = reply("HeartbeatRetMsg", 1);
  out.text("commands").array(asks_for_sync ? 1 : 0);
  if (asks_for_sync) {
    out.map(3).text("command_type").text("full_sync");
    out.text("reason").text("worker_re_registered").text("args").nil();
  }
  return out.take();
}

std::string sync_start_reply(std::string_view sync_id, std::optional<std::string_view> refusal) {
  Writer out = reply("FullSyncStartRetMsg", 3);
  out.text("sync_id").text(sync_id).text("accepted").boolean(!refusal).text("error_msg");
  return (refusal ? out.text(*refusal) : out.nil()).take();
}

std::string sync_status_reply(std::string_view sync_id, bool is_complete, bool may_unfreeze,
                              std::span<const uint64_t> missing_batches) {
  Writer out = reply("FullSyncStatusRetMsg", 5);
  out.text("sync_id").text(sync_id).text("is_complete").boolean(is_complete);
  out.text("global_progress").real(is_complete ? 1 : 0);
  out.text("can_exit_freeze").boolean(may_unfreeze);
  out.text("missing_batches").array(missing_batches.size());
  for (uint64_t batch : missing_batches) out.unsigned_integer(batch);
  return out.take();
}

std::string peer_lookup_reply(const PeerHit& hit) {
  Writer out = reply("BatchedP2PLookupRetMsg", 1);
  out.text("layout_info").array(1).array(4).text(hit.instance_id).text(hit.location);
  return out.unsigned_integer(hit.chunks).text(hit.peer_url).take();
}

std::string error_reply(std::string_view error) {
  return reply("ErrorMsg", 1).text("error").text(error).take();
}

}  // namespace warmroute::lmcache
