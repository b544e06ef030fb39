#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lib/base/result.h"

namespace warmroute::lmcache {

// What a worker of any of the protocol's three generations says. Fields that its type does not
// have stay empty.
struct Message {
  enum class Type {
    registration,
    heartbeat,
    deregistration,
    operations,  // one, or a batch
    sync_start,
    sync_batch,
    sync_end,
    sync_status,
    peer_lookup,
  };

  struct Operation {
    uint64_t key = 0;
    bool admits = true;
  };

  Type type = Type::registration;
  std::string instance_id;
  int64_t worker_id = 0;
  std::string ip;
  std::string peer_url;
  std::string location;
  std::vector<Operation> operations;  // a sync batch's keys and a lookup's hashes too
  std::string sync_id;
  uint64_t batch_id = 0;
  uint64_t batch_count = 0;
};

// From msgpack or JSON.
Result<Message> decode(std::string_view payload);

struct PeerHit {
  std::string instance_id;
  std::string location;
  size_t chunks = 0;
  std::string peer_url;
};

// The controller's replies, as msgpack.
std::string registration_reply(std::string_view heartbeat_url);
std::string heartbeat_reply(bool asks_for_sync);
std::string sync_start_reply(std::string_view sync_id, std::optional<std::string_view> refusal);
std::string sync_status_reply(std::string_view sync_id, bool is_complete, bool may_unfreeze,
                              std::span<const uint64_t> missing_batches);
std::string peer_lookup_reply(const PeerHit& hit);
std::string error_reply(std::string_view error);

}  // namespace warmroute::lmcache
