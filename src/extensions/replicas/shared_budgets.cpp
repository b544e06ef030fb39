#include "extensions/replicas/shared_budgets.h"

#include "lib/base/text.h"

namespace warmroute::replicas {
namespace {

constexpr Duration kBudgetInterval = std::chrono::milliseconds(250);
constexpr std::chrono::seconds kBudgetLifetime = std::chrono::days(2);

}  // namespace

Task<Result<>> SharedBudgets::exchange(StoreConnection& connection, bool is_last,
                                       Cancellation& stop) {
  if (!is_last && Clock::now() < due_at_) co_return Result<>();
  due_at_ = Clock::now() + kBudgetInterval;
  const DailyBudgets::Day today = DailyBudgets::today();
  const std::string key = key_prefix_ + std::to_string(today);

  std::vector<StoreCommand> commands = {{"ZADD", key, "GT"}};
  for (const auto& [name, tokens, unshared] : budgets_.take_unshared(today)) {
    commands.front().insert(commands.front().end(), {std::to_string(tokens - unshared), name});
    if (unshared > 0) commands.push_back({"ZINCRBY", key, std::to_string(unshared), name});
  }
  if (commands.front().size() == 3) commands.clear();
  commands.push_back({"EXPIRE", key, std::to_string(kBudgetLifetime.count())});
  commands.push_back({"ZRANGE", key, "0", "-1", "WITHSCORES"});
  const auto replies = co_await connection.call_all(commands, stop);
  if (!replies) co_return fail(replies.error());

  refusal_.reset();
  for (size_t i = 0; i < commands.size() && !refusal_; ++i) {
    if ((*replies)[i].is_error) refusal_ = describe_refusal(commands[i], (*replies)[i]);
  }
  const std::vector<std::string>& sums = replies->back().items;
  for (size_t i = 0; i + 1 < sums.size(); i += 2) {
    budgets_.raise_to(sums[i], today, parse_integer(sums[i + 1]).value_or(0));
  }
  co_return Result<>();
}

}  // namespace warmroute::replicas
