find_package(GTest REQUIRED)
warmroute_add_folders(.)
