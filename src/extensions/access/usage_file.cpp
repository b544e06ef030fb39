#include "extensions/access/usage_file.h"

#include <fmt/format.h>

#include <filesystem>

#include "lib/base/environment.h"
#include "lib/base/uuid.h"
#include "lib/sqlite/database.h"

namespace warmroute {
namespace {

constexpr int64_t kUsageFormat = 1;

// Named after the keys file, so that two routers of one user keep their budgets apart.
std::string usual_usage_path(const std::string& keys_path) {
  const std::string state =
      environment_variable("XDG_STATE_HOME", environment_variable("HOME") + "/.local/state");
  std::error_code ignored;
  const std::string keys = std::filesystem::absolute(keys_path, ignored).lexically_normal();
  return fmt::format("{}/key-usage-{}.db",
                     environment_variable("STATE_DIRECTORY", state + "/warmroute"),
                     uuid_of_name(keys).substr(0, 8));
}

}  // namespace

UsageFile::UsageFile(const AccessSettings& settings, DailyBudgets& budgets)
    : path_(settings.usage_path.empty() ? usual_usage_path(settings.keys_path)
                                        : settings.usage_path),
      budgets_(budgets) {}

UsageFile::~UsageFile() = default;

void UsageFile::open() {
  std::filesystem::create_directories(std::filesystem::absolute(path_).parent_path());
  auto database = std::make_unique<sqlite::Database>(path_);
  database->run_script("PRAGMA busy_timeout = 1000");
  if (const int64_t format = database->integer("PRAGMA user_version"); format > kUsageFormat) {
    throw sqlite::Error(fmt::format("it has format {}, from a later release", format));
  }
  database->run_script(
      fmt::format("CREATE TABLE IF NOT EXISTS spent (day INTEGER, name TEXT, tokens INTEGER, "
                  "PRIMARY KEY (day, name));"
                  "PRAGMA user_version = {}",
                  kUsageFormat));
  const DailyBudgets::Day today = DailyBudgets::today();
  for (auto rows = database->query("SELECT name, tokens FROM spent WHERE day = ?", today);
       rows.step();) {
    budgets_.raise_to(rows.bytes(0), today, rows.integer(1));
  }
  database_ = std::move(database);
}

Result<> UsageFile::sync() try {
  if (!database_) open();
  const DailyBudgets::Day today = DailyBudgets::today();
  if (std::exchange(written_day_, today) != today) written_.clear();
  std::vector<DailyBudgets::Total> changed = budgets_.totals(today);
  std::erase_if(changed,
                [this](const auto& total) { return written_[total.name] == total.tokens; });
  if (changed.empty()) return {};
  database_->transact([&] {
    database_->run("DELETE FROM spent WHERE day < ?", today);
    for (const DailyBudgets::Total& total : changed) {
      database_->run(
          "INSERT INTO spent VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET tokens = max(tokens, "
          "excluded.tokens)",
          today, total.name, total.tokens);
    }
  });
  for (const DailyBudgets::Total& total : changed) written_[total.name] = total.tokens;
  return {};
} catch (const std::runtime_error& error) {
  database_.reset();
  written_.clear();
  return fail(fmt::format("cannot keep daily budgets in {}: {}", path_, error.what()));
}

}  // namespace warmroute
