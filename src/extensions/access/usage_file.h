#pragma once

#include <memory>
#include <string>

#include "extensions/access/daily_budgets.h"
#include "extensions/access/settings.h"
#include "lib/base/result.h"

namespace warmroute {

namespace sqlite {
class Database;
}

// Keeps the daily budgets' totals across a restart, in SQLite. For one thread at a time.
class UsageFile {
 public:
  UsageFile(const AccessSettings& settings, DailyBudgets& budgets);
  ~UsageFile();

  // Opens and reads the file if that has not been done, and writes what has changed. Blocks.
  Result<> sync();

 private:
  void open();

  const std::string path_;
  DailyBudgets& budgets_;
  std::unique_ptr<sqlite::Database> database_;
  StringMap<int64_t> written_;
  DailyBudgets::Day written_day_ = 0;
};

}  // namespace warmroute
