#include <gtest/gtest.h>

#include "tokenizer/hub_cache.h"
#include "tokenizer/recipe.h"

namespace warmroute {
namespace {

using Sources = std::vector<std::string>;

TEST(RecipeTest, TriesTheFlagThenTheRoot) {
  TokenizerSettings settings{.sources = {{"m", "/given"}}};
  EXPECT_EQ(recipe_for({.name = "m", .root = "org/m"}, {}, settings).sources,
            (Sources{"/given", "org/m"}));
  EXPECT_EQ(recipe_for({.name = "other", .root = "org/m"}, {}, settings).sources,
            (Sources{"org/m"}));
}

TEST(RecipeTest, TriesTheNameOnlyWhereTheRootMayBeOfNoUse) {
  EXPECT_EQ(recipe_for({.name = "m"}, {}, {}).sources, (Sources{"m"}));
  EXPECT_EQ(recipe_for({.name = "org/m", .root = "/models/m"}, {}, {}).sources,
            (Sources{"/models/m", "org/m"}));
  EXPECT_EQ(recipe_for({.name = "m", .root = "/models/m"}, {}, {}).sources, (Sources{"/models/m"}));
}

TEST(RecipeTest, AnAdapterSharesItsBasesRecipe) {
  Snapshot fleet;
  ServedModel base{.name = "base", .root = "org/base"};
  fleet.models["base"].model = base;
  TokenizerSettings settings{.sources = {{"base", "/given"}}, .chat_templates = {{"base", "/t"}}};
  EXPECT_EQ(recipe_for({.name = "lora", .root = "/adapters/1", .parent = "base"}, fleet, settings),
            recipe_for(base, fleet, settings));
}

TEST(RecipeTest, AFlagMayNameAnAlias) {
  Snapshot fleet;
  fleet.aliases["short"] = "m";
  EXPECT_EQ(recipe_for({.name = "m"}, fleet, {.sources = {{"short", "engine"}}}).sources,
            Sources());
}

TEST(HubIdTest, AcceptsOnlyWhatIsSafeInAPathAndAUrl) {
  EXPECT_EQ(hub_id_of("gpt2"), "gpt2");
  EXPECT_EQ(hub_id_of("Qwen/Qwen2.5-7B_x"), "Qwen/Qwen2.5-7B_x");
  for (const char* source : {"", "/models/m", "../m", "a/..", "a/b/c", "a/", "a b", "a?b", "a--b",
                             "s3://bucket", "dir/tokenizer.json"}) {
    EXPECT_EQ(hub_id_of(source), std::nullopt) << source;
  }
}

TEST(HubIdTest, RecognizesAPathInAnEnginesCache) {
  EXPECT_EQ(hub_id_of("/data/hub/models--org--name/snapshots/0123"), "org/name");
}

}  // namespace
}  // namespace warmroute
