#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "extensions/replicas/store_connection.h"
#include "proxy/response_owners.h"

namespace warmroute::replicas {

// The latest owners of responses, as a list in the store, for a replica that starts later or was
// cut off. Each item is "ENGINE RESPONSE", the newest first.
class OwnerArchive {
 public:
  OwnerArchive(const std::string& prefix, ResponseOwners& owners);

  void begin_reading() { unread_from_ = 0; }

  // Adds the entries, and reads one more page if any is left. A refusal is no failure, since the
  // rest of the sharing does without the list.
  Task<Result<>> exchange(StoreConnection& connection,
                          std::span<const ResponseOwners::Entry> entries, Cancellation& stop);
  // Of the last commands sent.
  const std::optional<std::string>& refusal() const { return refusal_; }

 private:
  std::vector<StoreCommand> commands_to_add(std::span<const ResponseOwners::Entry> entries) const;
  void read_page(const std::vector<std::string>& items);

  const std::string key_;
  ResponseOwners& owners_;
  std::optional<size_t> unread_from_;
  std::optional<std::string> refusal_;
};

}  // namespace warmroute::replicas
