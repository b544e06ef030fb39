warmroute_benchmark(locks SOURCES locks.cpp lock_times.cpp
                    LIBRARIES warmroute_engines warmroute_msgpack warmroute_placement ${CMAKE_DL_LIBS})
