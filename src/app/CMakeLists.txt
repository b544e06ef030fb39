warmroute_library(app PUBLIC warmroute_config warmroute_replay warmroute_request_log warmroute_sim
                  warmroute_workload_recorder)

add_executable(warmroute main.cpp)
target_link_libraries(warmroute PRIVATE warmroute_app)
