#pragma once

#include <chrono>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "lib/http/connection.h"

struct redisReader;

namespace warmroute::replicas {

// How long the store may take over anything before it counts as down.
inline constexpr Duration kStoreTimeout = std::chrono::seconds(2);

using StoreCommand = std::vector<std::string>;

struct StoreReply {
  bool is_error = false;
  std::string text;
  std::vector<std::string> items;  // of an array
};

// Speaks Redis's protocol on the current loop. hiredis encodes and parses; the socket is the
// router's, since Debian 12's hiredis has no TLS and blocks on DNS. After a failure it is of no
// further use.
class StoreConnection {
 public:
  explicit StoreConnection(std::unique_ptr<http::Connection> connection);

  // Sends the commands together, and gives a reply for each. A refusal is a reply, except for
  // READONLY, which shows that the server is no longer the primary.
  Task<Result<std::vector<StoreReply>>> call_all(std::span<const StoreCommand> commands,
                                                 Cancellation& stop);
  // For one command, whose refusal is a failure.
  Task<Result<StoreReply>> call(StoreCommand command, Cancellation& stop);
  // A primary that a failover has demoted keeps its connections and still accepts PUBLISH, but
  // passes no message on to the new primary.
  Task<Result<>> check_primary(Cancellation& stop);
  // The next reply, or the next message of a subscription.
  Task<Result<StoreReply>> receive(TimePoint deadline, Cancellation& stop);

 private:
  Task<Result<>> send(std::string_view bytes, TimePoint deadline, Cancellation& stop);
  Task<Result<>> after(http::Socket::Transfer stalled, TimePoint deadline, Cancellation& stop);

  std::unique_ptr<http::Connection> connection_;
  std::unique_ptr<redisReader, void (*)(redisReader*)> reader_;
};

// Says why the store refused a command, and never repeats a password.
std::string describe_refusal(const StoreCommand& command, const StoreReply& reply);

}  // namespace warmroute::replicas
