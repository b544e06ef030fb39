#include "discovery/static/static_list.h"

#include <gtest/gtest.h>

namespace warmroute {
namespace {

using Models = std::vector<ServedModel>;

const Models kReported = {{.name = "first", .root = "org/base", .card = "{1}"},
                          {.name = "second", .root = "org/base", .card = "{2}"},
                          {.name = "sql", .root = "/sql", .parent = "first", .card = "{3}"}};

TEST(StaticList, ARepeatedUrlIsOneEngineWithSeveralModels) {
  auto engines = static_engines({.backends = {"http://a", "http://b", "http://a", "http://a"},
                                 .models = {"x", "x", "y", "x"},
                                 .model_types = {"chat", "chat", "score", "chat"},
                                 .kv_events = {"none", "none", "tcp://a:1", ""}});
  ASSERT_EQ(engines.size(), 2);
  EXPECT_EQ(engines[0].configured.models,
            (Models{{.name = "x", .label = "default", .type = "chat"},
                    {.name = "y", .label = "default", .type = "score"}}));
  EXPECT_EQ(engines[0].configured.kv_events_address, "tcp://a:1");
  EXPECT_EQ(engines[1].configured.kv_events_address, "");
}

TEST(StaticList, AConfiguredModelGainsItsCardAndAdaptersButNoOtherModel) {
  StaticEngine engine = static_engines({.backends = {"http://a"},
                                        .models = {"second"},
                                        .model_types = {"chat"},
                                        .model_labels = {"decode"}})[0];
  EngineSpec spec = engine.described_by({kReported});
  EXPECT_EQ(
      spec.models,
      (Models{
          {.name = "second", .root = "org/base", .card = "{2}", .label = "decode", .type = "chat"},
          {.name = "sql", .root = "/sql", .parent = "second", .card = "{3}", .label = "decode"}}));
  // A reload starts from the fleet's own description.
  EXPECT_EQ(engine.described_by({spec.models}), spec);
}

TEST(StaticList, AConfiguredModelThatTheEngineDoesNotListStays) {
  StaticEngine engine = static_engines({.backends = {"http://a"}, .models = {"other"}})[0];
  EXPECT_EQ(engine.described_by({kReported}), engine.configured);
}

TEST(StaticList, WithoutConfiguredModelsTheEngineDecides) {
  StaticEngine engine = static_engines({.backends = {"http://a"}, .model_types = {"chat"}})[0];
  EXPECT_EQ(engine.described_by({}).models, Models{});
  Models models = engine.described_by({kReported}).models;
  ASSERT_EQ(models.size(), 3);
  EXPECT_EQ(models[1].type, "chat");
  EXPECT_EQ(models[2].type, "");
  EXPECT_EQ(models[2].label, "default");
}

TEST(StaticList, AnAliasEndsAtTheFirstColon) {
  EXPECT_EQ(static_aliases({.aliases = {"fast: llama:8b"}}).at("fast"), "llama:8b");
}

}  // namespace
}  // namespace warmroute
