find_package(SQLite3 REQUIRED)
warmroute_library(sqlite PRIVATE SQLite::SQLite3)
