#include "lib/json/json_builder.h"

#include <gtest/gtest.h>

#include <limits>
#include <vector>

namespace warmroute {
namespace {

TEST(JsonBuilder, WritesEachKindOfValue) {
  EXPECT_EQ(JsonObjectBuilder()
                .set("a\"", "\n")
                .set("numbers", std::vector{1.5, 2.0, std::numeric_limits<double>::infinity()})
                .set("count", uint64_t{1} << 63)
                .set("flag", false)
                .set("known", std::optional(-1))
                .set("unknown", null_if_empty(""))
                .set("raw", JsonValue("[1, 2]"))
                .set("missing", JsonValue())
                .take(),
            R"({"a\"":"\n","numbers":[1.5,2,null],"count":9223372036854775808,"flag":false,)"
            R"("known":-1,"unknown":null,"raw":[1, 2],"missing":null})");
}

TEST(JsonBuilder, Nests) {
  JsonArrayBuilder items;
  items.push(JsonObjectBuilder()).push(JsonArrayBuilder()).push(nullptr);
  items.push(std::vector<std::vector<std::string>>{{}, {"[", ""}});
  EXPECT_EQ(JsonObjectBuilder().set("items", items).take(),
            R"({"items":[{},[],null,[[],["[",""]]]})");
}

TEST(JsonBuilder, WritesDecimalsAndPythonsSpacing) {
  JsonObjectBuilder json(JsonSpacing::python);
  EXPECT_EQ(json.set("a", JsonDecimal{1.5, 3}).set("b", "x").take(), R"({"a": 1.500, "b": "x"})");
}

TEST(JsonBuilder, AddLeavesOutWhatIsMissingOrNull) {
  EXPECT_EQ(JsonObjectBuilder().add("a", "").add("b", "null").add("c", "\"\"").take(),
            R"({"c":""})");
}

}  // namespace
}  // namespace warmroute
