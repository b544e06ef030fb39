#include "extensions/replicas/store_connection.h"

#include <fmt/core.h>
#include <hiredis.h>

#include <algorithm>

namespace warmroute::replicas {
namespace {

using Transfer = http::Socket::Transfer;

constexpr size_t kMaxReplyBytes = 16 << 20;
constexpr size_t kMaxRefusalBytes = 200;
constexpr const char* kNotPrimary = "it is a replica of another server, not the primary";

void append_command(std::string& out, const StoreCommand& command) {
  std::vector<const char*> words;
  std::vector<size_t> lengths;
  words.reserve(command.size());
  lengths.reserve(command.size());
  for (const std::string& word : command) {
    words.push_back(word.data());
    lengths.push_back(word.size());
  }
  char* bytes = nullptr;
  const auto size =
      redisFormatCommandArgv(&bytes, static_cast<int>(words.size()), words.data(), lengths.data());
  if (size < 0) throw std::bad_alloc();
  out.append(bytes, size);
  redisFreeCommand(bytes);
}

std::string text_of(const redisReply& reply) {
  return reply.str == nullptr ? std::string() : std::string(reply.str, reply.len);
}

StoreReply take_reply(void* parsed) {
  const std::unique_ptr<redisReply, void (*)(void*)> reply(static_cast<redisReply*>(parsed),
                                                           freeReplyObject);
  StoreReply taken{reply->type == REDIS_REPLY_ERROR, text_of(*reply)};
  taken.items.reserve(reply->elements);
  for (const redisReply* item : std::span(reply->element, reply->elements)) {
    taken.items.push_back(text_of(*item));
  }
  return taken;
}

}  // namespace

StoreConnection::StoreConnection(std::unique_ptr<http::Connection> connection)
    : connection_(std::move(connection)), reader_(redisReaderCreate(), redisReaderFree) {
  if (!reader_) throw std::bad_alloc();
}

Task<Result<std::vector<StoreReply>>> StoreConnection::call_all(
    std::span<const StoreCommand> commands, Cancellation& stop) {
  const TimePoint deadline = Clock::now() + kStoreTimeout;
  std::string bytes;
  for (const StoreCommand& command : commands) append_command(bytes, command);
  if (Result<> sent = co_await send(bytes, deadline, stop); !sent) co_return fail(sent.error());
  std::vector<StoreReply> replies(commands.size());
  for (StoreReply& reply : replies) {
    Result<StoreReply> received = co_await receive(deadline, stop);
    if (!received) co_return fail(received.error());
    if (received->is_error && received->text.starts_with("READONLY")) co_return fail(kNotPrimary);
    reply = std::move(*received);
  }
  co_return replies;
}

Task<Result<StoreReply>> StoreConnection::call(StoreCommand command, Cancellation& stop) {
  auto replies = co_await call_all({&command, 1}, stop);
  if (!replies) co_return fail(replies.error());
  if (replies->front().is_error) co_return fail(describe_refusal(command, replies->front()));
  co_return std::move(replies->front());
}

// Unlike ROLE and INFO, HELLO needs no right in an ACL. A server that refuses it passes the check.
Task<Result<>> StoreConnection::check_primary(Cancellation& stop) {
  const StoreCommand hello{"HELLO", "2"};
  const auto replies = co_await call_all({&hello, 1}, stop);
  if (!replies) co_return fail(replies.error());
  constexpr std::string_view kReplicaRole[] = {"role", "replica"};
  if (std::ranges::search(replies->front().items, kReplicaRole)) co_return fail(kNotPrimary);
  co_return Result<>();
}

Task<Result<StoreReply>> StoreConnection::receive(TimePoint deadline, Cancellation& stop) {
  char buffer[16 << 10];
  for (size_t bytes = 0; bytes <= kMaxReplyBytes;) {
    void* parsed = nullptr;
    if (redisReaderGetReply(reader_.get(), &parsed) != REDIS_OK) {
      co_return fail("it does not speak Redis's protocol");
    }
    if (parsed != nullptr) co_return take_reply(parsed);
    const Transfer read = connection_->socket().try_read(buffer);
    if (read.status == Transfer::moved) {
      redisReaderFeed(reader_.get(), buffer, read.bytes);  // a failure shows in the next parse
      bytes += read.bytes;
    } else if (Result<> ready = co_await after(read, deadline, stop); !ready) {
      co_return fail(ready.error());
    }
  }
  co_return fail(fmt::format("it sent a reply of over {} MiB", kMaxReplyBytes >> 20));
}

Task<Result<>> StoreConnection::send(std::string_view bytes, TimePoint deadline,
                                     Cancellation& stop) {
  while (!bytes.empty()) {
    const Transfer written = connection_->socket().try_write({&bytes, 1});
    if (written.status == Transfer::moved) {
      bytes.remove_prefix(written.bytes);
    } else if (Result<> ready = co_await after(written, deadline, stop); !ready) {
      co_return ready;
    }
  }
  co_return Result<>();
}

Task<Result<>> StoreConnection::after(Transfer stalled, TimePoint deadline, Cancellation& stop) {
  if (stalled.status != Transfer::blocked) co_return fail("it closed the connection");
  if (co_await connection_->socket().unblocked(deadline, &stop) == Woken::notified) {
    co_return Result<>();
  }
  co_return fail(fmt::format("it did not answer within {:g} s", to_seconds(kStoreTimeout)));
}

std::string describe_refusal(const StoreCommand& command, const StoreReply& reply) {
  if (command.front() != "AUTH") {
    return fmt::format("it refused {}: {}", command.front(),
                       reply.text.substr(0, kMaxRefusalBytes));
  }
  // A server that does not know a command quotes its arguments.
  return reply.text.starts_with("WRONGPASS") ? "it refused the user or the password"
                                             : "it refused AUTH, and may have no password set";
}

}  // namespace warmroute::replicas
