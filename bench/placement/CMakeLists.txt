warmroute_benchmark(decision SOURCES decision.cpp LIBRARIES warmroute_replay)
