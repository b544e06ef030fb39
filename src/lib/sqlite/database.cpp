#include "lib/sqlite/database.h"

#include <sqlite3.h>

namespace warmroute::sqlite {
namespace {

void throw_unless_ok(sqlite3* database, int code) {
  if (code != SQLITE_OK) throw Error(sqlite3_errmsg(database));
}

// SQLite takes a null pointer for NULL, which is not the same as empty.
const char* non_null(const void* data) {
  return data != nullptr ? static_cast<const char*>(data) : "";
}

}  // namespace

Statement::Statement(sqlite3* database, std::string_view sql)
    : statement_(nullptr, sqlite3_finalize) {
  sqlite3_stmt* prepared = nullptr;
  throw_unless_ok(database, sqlite3_prepare_v2(database, sql.data(), static_cast<int>(sql.size()),
                                               &prepared, nullptr));
  statement_.reset(prepared);
}

void Statement::bind(int64_t number) {
  check(sqlite3_bind_int64(statement_.get(), ++bound_, number));
}

void Statement::bind(std::string_view text) {
  check(sqlite3_bind_text64(statement_.get(), ++bound_, non_null(text.data()), text.size(),
                            SQLITE_TRANSIENT, SQLITE_UTF8));
}

void Statement::bind(std::span<const std::byte> blob) {
  check(sqlite3_bind_blob64(statement_.get(), ++bound_, non_null(blob.data()), blob.size(),
                            SQLITE_TRANSIENT));
}

bool Statement::step() {
  const int code = sqlite3_step(statement_.get());
  if (code != SQLITE_ROW && code != SQLITE_DONE) check(code);
  return code == SQLITE_ROW;
}

int64_t Statement::integer(int column) const {
  return sqlite3_column_int64(statement_.get(), column);
}

std::string_view Statement::bytes(int column) const {
  const char* data = non_null(sqlite3_column_blob(statement_.get(), column));
  return {data, static_cast<size_t>(sqlite3_column_bytes(statement_.get(), column))};
}

void Statement::check(int code) const {
  throw_unless_ok(sqlite3_db_handle(statement_.get()), code);
}

Database::Database(const std::string& path) : database_(nullptr, sqlite3_close) {
  sqlite3* opened = nullptr;
  const int code = sqlite3_open(path.c_str(), &opened);
  database_.reset(opened);
  throw_unless_ok(opened, code);
}

void Database::run_script(const std::string& sql) {
  throw_unless_ok(native(), sqlite3_exec(native(), sql.c_str(), nullptr, nullptr, nullptr));
}

void Database::transact(const std::function<void()>& work) {
  run_script("BEGIN IMMEDIATE");
  try {
    work();
    run_script("COMMIT");
  } catch (...) {
    // This fails where SQLite has rolled back by itself.
    sqlite3_exec(native(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

}  // namespace warmroute::sqlite
