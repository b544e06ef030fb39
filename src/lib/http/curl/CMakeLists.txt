# Only the headers: library.h says why the program is not linked with libcurl.
pkg_check_modules(libcurl REQUIRED libcurl>=7.87)
warmroute_library(curl PUBLIC warmroute_http PRIVATE ${CMAKE_DL_LIBS})
target_include_directories(warmroute_curl SYSTEM PRIVATE ${libcurl_INCLUDE_DIRS})
