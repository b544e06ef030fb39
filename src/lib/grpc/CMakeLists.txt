find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)
warmroute_library(grpc PUBLIC warmroute_http)
target_include_directories(warmroute_grpc SYSTEM PUBLIC "${PROTOZERO_INCLUDE_DIR}")
