# A target takes files from several folders, whose private names may be the same.
set(CMAKE_UNITY_BUILD OFF)

# Makes the libFuzzer program fuzz_<name> from <name>.cpp. The files that match PARSERS, under
# src/, are compiled again with coverage and sanitizers. LIBRARIES supply the rest as it is.
set(instrumentation -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
function(warmroute_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "PARSERS;LIBRARIES")
  list(TRANSFORM arg_PARSERS PREPEND "${PROJECT_SOURCE_DIR}/src/")
  list(TRANSFORM arg_PARSERS APPEND .cpp)
  file(GLOB parsers CONFIGURE_DEPENDS ${arg_PARSERS})
  add_executable(fuzz_${name} ${name}.cpp ${parsers} "${PROJECT_SOURCE_DIR}/src/lib/base/text.cpp")
  target_compile_options(fuzz_${name} PRIVATE ${instrumentation} -O1 -gline-tables-only
                                              -D_GLIBCXX_ASSERTIONS)
  # The libraries hold the parsers too. The first definition wins, which is the instrumented one.
  target_link_options(fuzz_${name} PRIVATE ${instrumentation} -Wl,--allow-multiple-definition)
  target_link_libraries(fuzz_${name} PRIVATE ${arg_LIBRARIES})
endfunction()

warmroute_fuzzer(http PARSERS lib/http/head_parser lib/http/body_decoder lib/http/message
                 LIBRARIES warmroute_http)
warmroute_fuzzer(json PARSERS lib/json/* protocol/request protocol/splice protocol/text_chunks
                 LIBRARIES warmroute_protocol)
warmroute_fuzzer(multipart PARSERS protocol/multipart* protocol/request protocol/splice
                 LIBRARIES warmroute_protocol)
warmroute_fuzzer(upload PARSERS protocol/multipart* extensions/batches/input
                 LIBRARIES warmroute_batches)
warmroute_fuzzer(sse PARSERS protocol/reply_* lib/json/* lib/sse/* extensions/resume/answer
                             extensions/resume/chunk extensions/resume/sti* extensions/resume/stop_*
                 LIBRARIES warmroute_protocol)
warmroute_fuzzer(metrics PARSERS engines/metrics_page engines/vllm/engine_metrics
                                 engines/sglang/reports LIBRARIES warmroute_engines)
warmroute_fuzzer(config PARSERS lib/config_file/* app/config/config_file lib/flags/value
                                discovery/static/static_list lib/base/url
                 LIBRARIES warmroute_config)
warmroute_fuzzer(trace PARSERS simulation/replay/trace LIBRARIES warmroute_protocol)
warmroute_fuzzer(kv_frames PARSERS lib/msgpack/reader engines/events/event_batch
                                   engines/events/event_applier engines/lmcache/message
                                   cache_index/block_* cache_index/index* cache_index/cache_view
                                   cache_index/chunk_table cache_index/offload_ageing
                                   cache_index/recent_prompts
                 LIBRARIES warmroute_engines)
warmroute_fuzzer(ext_proc PARSERS server/picker/ext_proc lib/http/head_builder
                 LIBRARIES warmroute_grpc)
warmroute_fuzzer(http2 PARSERS lib/http/http2/* lib/http/head_builder lib/grpc/messages
                 LIBRARIES warmroute_grpc)
