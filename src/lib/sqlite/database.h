#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

// SQLite, for one thread at a time. Every call blocks, and throws Error when it fails.
namespace warmroute::sqlite {

struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class Statement {
 public:
  Statement(sqlite3* database, std::string_view sql);

  // Each gives the next "?" its value, which is copied.
  void bind(int64_t number);
  void bind(std::string_view text);
  void bind(std::span<const std::byte> blob);

  // False when there are no more rows.
  bool step();
  int64_t integer(int column) const;
  // Of text or a blob. Valid until the next step.
  std::string_view bytes(int column) const;

 private:
  void check(int code) const;

  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;
  int bound_ = 0;
};

class Database {
 public:
  // Creates the file if there is none.
  explicit Database(const std::string& path);

  // Any number of statements, with no parameters.
  void run_script(const std::string& sql);

  template <class... Values>
  Statement query(std::string_view sql, const Values&... values) {
    Statement statement(database_.get(), sql);
    (statement.bind(values), ...);
    return statement;
  }
  template <class... Values>
  void run(std::string_view sql, const Values&... values) {
    query(sql, values...).step();
  }
  // The first column of the first row, or 0.
  template <class... Values>
  int64_t integer(std::string_view sql, const Values&... values) {
    Statement statement = query(sql, values...);
    return statement.step() ? statement.integer(0) : 0;
  }

  // Rolls back if `work` throws.
  void transact(const std::function<void()>& work);

  sqlite3* native() { return database_.get(); }

 private:
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_;
};

}  // namespace warmroute::sqlite
