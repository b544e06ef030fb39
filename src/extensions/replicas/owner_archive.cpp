#include "extensions/replicas/owner_archive.h"

namespace warmroute::replicas {
namespace {

constexpr size_t kArchivedOwners = 100'000;
constexpr size_t kOwnersPerPage = 1000;
constexpr std::chrono::seconds kArchiveLifetime = std::chrono::days(7);

}  // namespace

OwnerArchive::OwnerArchive(const std::string& prefix, ResponseOwners& owners)
    : key_(prefix + ":owners:v1"), owners_(owners) {}

Task<Result<>> OwnerArchive::exchange(StoreConnection& connection,
                                      std::span<const ResponseOwners::Entry> entries,
                                      Cancellation& stop) {
  std::vector<StoreCommand> commands = commands_to_add(entries);
  if (unread_from_) {
    // What is added meanwhile makes pages overlap, and hides nothing.
    commands.push_back({"LRANGE", key_, std::to_string(*unread_from_),
                        std::to_string(*unread_from_ + kOwnersPerPage - 1)});
  }
  if (commands.empty()) co_return Result<>();
  const auto replies = co_await connection.call_all(commands, stop);
  if (!replies) co_return fail(replies.error());
  refusal_.reset();
  for (size_t i = 0; i < commands.size() && !refusal_; ++i) {
    if ((*replies)[i].is_error) refusal_ = describe_refusal(commands[i], (*replies)[i]);
  }
  if (unread_from_) read_page(replies->back().items);
  co_return Result<>();
}

std::vector<StoreCommand> OwnerArchive::commands_to_add(
    std::span<const ResponseOwners::Entry> entries) const {
  if (entries.empty()) return {};
  StoreCommand push{"LPUSH", key_};
  push.reserve(push.size() + entries.size());
  for (const auto& [response_id, engine_id] : entries)
    push.push_back(engine_id + ' ' + response_id);
  return {std::move(push),
          {"LTRIM", key_, "0", std::to_string(kArchivedOwners - 1)},
          {"EXPIRE", key_, std::to_string(kArchiveLifetime.count())}};
}

void OwnerArchive::read_page(const std::vector<std::string>& items) {
  for (const std::string& item : items) {
    const size_t space = item.find(' ');
    if (space != std::string::npos) owners_.recall({item.substr(space + 1), item.substr(0, space)});
  }
  const size_t next = unread_from_.value_or(0) + items.size();
  const bool has_more = items.size() == kOwnersPerPage && next < kArchivedOwners;
  unread_from_ = has_more ? std::optional(next) : std::nullopt;
}

}  // namespace warmroute::replicas
