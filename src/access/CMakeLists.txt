find_package(OpenSSL REQUIRED)
warmroute_library(access PUBLIC warmroute_api PRIVATE warmroute_document warmroute_flags OpenSSL::Crypto)
