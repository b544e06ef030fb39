warmroute_library(console PUBLIC warmroute_server PRIVATE warmroute_engines)

file(GLOB page_files CONFIGURE_DEPENDS page/*.html page/*.css page/*.js page/*.svg)
warmroute_embed(warmroute_console console_page ${page_files})
