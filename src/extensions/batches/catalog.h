#pragma once

#include "extensions/batches/folder.h"
#include "extensions/batches/records.h"
#include "lib/sqlite/database.h"

namespace warmroute::batches {

// The store's tables, and the way between their rows and records.

inline constexpr int64_t kFormatVersion = 1;

// Creates the tables in a new folder. Writes nothing to a store that has them, so that a router
// can start on a full disk.
sqlite::Database open_catalog(const Folder& folder);

// These read the rows of "SELECT *".
StoredFile read_file_row(const sqlite::Statement& row);
Batch read_batch_row(const sqlite::Statement& row);
Line read_line_row(const sqlite::Statement& row);

void insert_line_row(sqlite::Database& database, int64_t serial, const Line& line);
void insert_file_row(sqlite::Database& database, const StoredFile& file);
// Gives the batch its serial.
void insert_batch_row(sqlite::Database& database, Batch& batch);
// Writes what changes as a batch runs.
void update_batch_row(sqlite::Database& database, const Batch& batch);

}  // namespace warmroute::batches
