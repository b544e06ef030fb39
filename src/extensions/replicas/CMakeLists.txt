pkg_check_modules(hiredis REQUIRED IMPORTED_TARGET hiredis)
warmroute_library(replicas PUBLIC warmroute_access PRIVATE warmroute_msgpack PkgConfig::hiredis)
