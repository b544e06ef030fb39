pkg_check_modules(yaml-cpp REQUIRED IMPORTED_TARGET yaml-cpp)
warmroute_library(kubernetes PUBLIC warmroute_discovery warmroute_protocol
                  PRIVATE PkgConfig::yaml-cpp)
