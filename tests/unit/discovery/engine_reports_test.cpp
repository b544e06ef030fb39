#include <gtest/gtest.h>

#include "engines/engine_queries.h"
#include "engines/vllm/engine_metrics.h"

namespace warmroute {
namespace {

TEST(EngineMetrics, AddsCountsAndAveragesUsageOverRanks) {
  EngineReport report = parse_vllm_metrics(R"(# HELP vllm:num_requests_running Running.
vllm:num_requests_running{engine="0",model_name="a} 9"} 3.0
vllm:num_requests_running{engine="1",model_name="a} 9"} 4.0 1700000000000
vllm:num_requests_waiting{engine="0"} 2.0
vllm:num_requests_waiting_by_reason{engine="0",reason="capacity"} 2.0
vllm:kv_cache_usage_perc{engine="0"} 0.25
vllm:kv_cache_usage_perc{engine="1"} 0.75
vllm:prefix_cache_queries_total{engine="0"} 4e+02
vllm:prefix_cache_queries_created{engine="0"} 1.7e+09
vllm:prefix_cache_hits_total{engine="0"} 100.0
vllm:cache_config_info{block_size="16",engine="0",mamba_block_size="8",num_gpu_blocks="20"} 1.0
vllm:cache_config_info{a="\",block_size=\"1",block_size="16",engine="1",num_gpu_blocks="20"} 1.0
)");
  EXPECT_EQ(report.ranks, 2);
  EXPECT_EQ(report.running, 7);
  EXPECT_EQ(report.waiting, 2);
  EXPECT_EQ(report.kv_usage, 0.5);
  EXPECT_EQ(report.prefix_cache_queries, 400);
  EXPECT_EQ(report.prefix_cache_hit_rate, 0.25);
  EXPECT_EQ(report.block_tokens, 16);
  EXPECT_EQ(report.kv_capacity_tokens, 320);
}

TEST(EngineMetrics, ReadsTheOldNamesAndCountsBothSpellingsOnce) {
  EngineReport report = parse_vllm_metrics(
      "vllm:gpu_cache_usage_perc 0.5\r\nvllm:gpu_prefix_cache_hit_rate 0.9\r\n"
      "vllm:gpu_prefix_cache_queries_total 8\r\n"
      "vllm:gpu_prefix_cache_hits_total 5\r\nvllm:prefix_cache_hits_total 5");
  EXPECT_EQ(report.kv_usage, 0.5);
  EXPECT_EQ(report.prefix_cache_hit_rate, 0.9);
  EXPECT_EQ(report.prefix_cache_queries, 8);
  EXPECT_EQ(report.prefix_cache_hits, 5);
}

TEST(EngineMetrics, PrefersTheStatedCapacity) {
  EXPECT_EQ(
      parse_vllm_metrics(
          R"(vllm:cache_config_info{block_size="8",kv_cache_size_tokens="50",num_gpu_blocks="9"} 1)")
          .kv_capacity_tokens,
      50);
}

TEST(EngineMetrics, PrefersTheSizeOfAFullAttentionBlock) {
  EXPECT_EQ(parse_vllm_metrics(
                R"(vllm:cache_config_info{block_size="4",effective_attention_block_size="256"} 1)")
                .block_tokens,
            256);
}

TEST(EngineMetrics, WhatIsMalformedIsUnknown) {
  EngineReport report = parse_vllm_metrics(
      "<html>\nvllm:\nvllm:num_requests_running NaN\nvllm:num_requests_waiting{a=\"\n"
      "vllm:kv_cache_usage_perc "
      "-1\nvllm:cache_config_info{num_gpu_blocks=\"None\",block_size=\"\\}");
  EXPECT_FALSE(report.running || report.waiting || report.kv_usage || report.prefix_cache_hit_rate);
  EXPECT_EQ(report.kv_capacity_tokens, 0);
  EXPECT_EQ(report.ranks, 1);
}

TEST(EngineMetrics, NoSumOrRateIsInfinite) {
  EngineReport report = parse_vllm_metrics(
      "vllm:num_requests_running 1e308\nvllm:num_requests_running 1e308\n"
      "vllm:prefix_cache_hits_total 5\nvllm:prefix_cache_queries_total 1e-320\n");
  EXPECT_FALSE(report.running);
  EXPECT_EQ(report.prefix_cache_hit_rate, 0);
}

TEST(ModelList, KeepsEachCardWithoutWhatChangesOnEveryCall) {
  auto models = parse_model_list(R"({"data": [
      {"id": "base", "created": 5, "root": "org/base", "parent": null, "max_model_len": 4096,
       "permission": [{"id": "modelperm-1"}]},
      {"id": "sql", "parent": "base"}, {"id": "base"}, {"id": 7}, "junk"]})");
  ASSERT_TRUE(models);
  EXPECT_EQ(*models,
            (std::vector<ServedModel>{
                {.name = "base",
                 .root = "org/base",
                 .card = R"({"id":"base","root":"org/base","parent":null,"max_model_len":4096})",
                 .context_tokens = 4096},
                {.name = "sql", .parent = "base", .card = R"({"id":"sql","parent":"base"})"}}));
}

TEST(ModelList, RefusesAnyOtherReply) {
  for (const char* reply : {"", "<html>", "[]", R"({"data": null})"}) {
    EXPECT_FALSE(parse_model_list(reply)) << reply;
  }
}

}  // namespace
}  // namespace warmroute
