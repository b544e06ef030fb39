warmroute_library(app PUBLIC warmroute_access warmroute_config warmroute_feeds
                  warmroute_kubernetes warmroute_replay warmroute_resume warmroute_sim)

add_executable(warmroute main.cpp)
target_link_libraries(warmroute PRIVATE warmroute_app)
