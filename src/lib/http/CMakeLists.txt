find_package(Boost 1.81 CONFIG REQUIRED)
warmroute_library(http PUBLIC warmroute_net PRIVATE Boost::headers)
