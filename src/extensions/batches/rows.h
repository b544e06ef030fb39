#pragma once

#include <fmt/core.h>

#include <optional>
#include <string>
#include <vector>

#include "extensions/batches/records.h"
#include "lib/sqlite/database.h"

// Reads a query's rows as records: all, the first, or a page.
namespace warmroute::batches {

template <class Record>
std::vector<Record> all_rows(sqlite::Statement rows, Record (*read)(const sqlite::Statement&)) {
  std::vector<Record> records;
  while (rows.step()) records.push_back(read(rows));
  return records;
}

template <class Record>
std::optional<Record> first_row(sqlite::Statement rows, Record (*read)(const sqlite::Statement&)) {
  return rows.step() ? std::optional(read(rows)) : std::nullopt;
}

// The end of a query, whose last parameter is `page_start`. It asks for one row too many.
inline std::string page_clause(const PageQuery& query) {
  return fmt::format(" AND id {} ? ORDER BY id {} LIMIT {}", query.oldest_first ? ">" : "<",
                     query.oldest_first ? "ASC" : "DESC", query.limit + 1);
}

inline std::string_view page_start(const PageQuery& query) {
  return query.after.empty() && !query.oldest_first ? "~" : std::string_view(query.after);
}

template <class Record>
Page<Record> as_page(std::vector<Record> records, const PageQuery& query) {
  const bool has_more = std::ssize(records) > query.limit;
  if (has_more) records.pop_back();
  return {std::move(records), has_more};
}

}  // namespace warmroute::batches
