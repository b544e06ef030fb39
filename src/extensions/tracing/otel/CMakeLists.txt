find_package(OpenSSL REQUIRED)
find_package(ZLIB REQUIRED)
warmroute_library(otel PUBLIC warmroute_spans PRIVATE warmroute_grpc OpenSSL::SSL ZLIB::ZLIB)
