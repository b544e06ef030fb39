find_package(OpenSSL REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(simdjson REQUIRED)
warmroute_library(semantic_cache PUBLIC warmroute_server warmroute_tokenizer warmroute_sse warmroute_sqlite
                  PRIVATE OpenSSL::Crypto SQLite::SQLite3 simdjson::simdjson ${CMAKE_DL_LIBS})
