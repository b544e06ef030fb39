#include "app/config/config_file.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <regex>

#include "app/config/options.h"

namespace warmroute {
namespace {

using namespace std::string_literals;
using enum FileFormat;

// What the file sets, as "name=value" lines, then its warnings; or its mistake.
std::string read(FileFormat format, std::string_view text) {
  Settings settings;
  flags::Table table = option_table(settings);
  Result<ConfigFile> file = parse_config_file(table, "f", format, text);
  if (!file) return file.error();
  if (auto assigned = flags::assign(table, file->assignments); !assigned) {
    return assigned.error().message;
  }
  std::string lines;
  for (const flags::Assignment& assignment : file->assignments) {
    lines += assignment.name + "=" + table.find(assignment.name)->value.show() + "\n";
  }
  for (const std::string& warning : file->warnings) lines += warning + "\n";
  return lines;
}

std::string utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (char16_t unit : text) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit);
    bytes += static_cast<char>(big_endian ? unit : unit >> 8);
  }
  return bytes;
}

TEST(ConfigFile, FlattensTheMapsOfModelsAndAliases) {
  EXPECT_EQ(read(yaml, R"(static_models:
  org/big:
    static_backends: [http://a:1, http://b:2]
    static_model_type: chat
  idle:
    static_model_type: chat
  small:
    static_backends:
      - http://c:3
    static_model_label: decode
static_aliases:
  fast: org/big:8b
)"),
            "static-models=org/big,org/big,small\n"
            "static-backends=http://a:1,http://b:2,http://c:3\n"
            "static-model-types=chat,chat,\n"
            "static-model-labels=,,decode\n"
            "static-aliases=fast:org/big:8b\n"
            "f, line 5: model 'idle' has no static_backends and is skipped\n");
}

TEST(ConfigFile, FollowsAnchorsAndMergeKeys) {
  EXPECT_EQ(
      read(yaml, R"(static_models:
  a: &shared {static_backends: [http://a], static_model_type: chat}
  b: {<<: *shared, static_model_type: score}
)"),
      "static-models=a,b\nstatic-backends=http://a,http://a\nstatic-model-types=chat,score\n");
}

TEST(ConfigFile, ReadsFilesAsPeopleSaveThem) {
  const std::pair<FileFormat, std::string> variants[] = {
      {yaml, "static_models: a,é😀\nlog_stats: true\n"},
      {yaml, "\xef\xbb\xbfstatic_models: a, é😀\r\nlog_stats: Yes\r\n"},
      {yaml, "static_models: [a, é😀]\rlog_stats: 'on'"},
      {yaml, "---\n# note\nstatic-models:\n- a\n- ' é😀 '\nlog_stats: TRUE # on\nport:\n---\n"},
      {yaml, "static_models: |\n  a,\n  é😀\nlog_stats:\xc2\xa0true\n"},
      {yaml, utf16(u"\ufeffstatic_models: a,é😀\r\nlog_stats: true\r\n", false)},
      {json, R"({"static_models": "a, é😀,", "log_stats": true, "port": null})"},
      {json,
       "\xef\xbb\xbf{\r\n\t\"static_models\": [\"a\", \"\\u00e9\\ud83d\\ude00\"],\r\n"
       "\t\"log_stats\": \"true\"\r\n}\r\n"},
      {json, "// \"a\n{\"static_models\": [\"a\", /* , */ \"é😀\",],\"log_stats\": true, // on\n}"},
      {json, utf16(uR"({"static_models": "a,é😀", "log_stats": 1})", true)},
  };
  for (const auto& [format, text] : variants) {
    EXPECT_EQ(read(format, text), "static-models=a,é😀\nlog-stats=true\n") << text;
  }
}

TEST(ConfigFile, ANoBreakSpaceIsASpaceExceptInsideQuotes) {
  // Each ~ stands for one.
  const std::pair<FileFormat, std::string> variants[] = {
      {yaml, "static_models:\n~~-~\"a~b\"~#~it's\n~~-~c~d~\n"},
      {yaml, "# \"\nstatic_models:~['a~b',~c~d]\n# \""},
      {yaml, "static_models: \"~a~b,~c\n~~d~\""},
      {yaml, "static_models: [&name 'a~b', c~d]"},
      {json, "~{// \"\n~~\"static_models\":~[\"a~b\",~\"c d\",~/*~*/]~}"},
      {json, R"({"static_models": "a~b,~c d"})"},
  };
  for (const auto& [format, text] : variants) {
    const std::string spelt = std::regex_replace(text, std::regex("~"), "\u00a0");
    EXPECT_EQ(read(format, spelt), "static-models=a\u00a0b,c d\n") << text;
  }
  EXPECT_EQ(read(yaml, "static_models: [it's,\u00a0x\u00a0y's]"), "static-models=it's,x y's\n");
}

TEST(ConfigFile, ReadsEveryFormOfUtf16) {
  for (bool big_endian : {false, true}) {
    for (std::u16string_view text : {u"port: 1\r\n", u"\ufeffport: 1\r\n"}) {
      EXPECT_EQ(read(yaml, utf16(text, big_endian)), "port=1\n");
    }
    EXPECT_EQ(read(yaml, utf16(u"port: 1\nhost: \xd800-", big_endian)),
              "f, line 2: this is not valid UTF-16");
  }
}

TEST(ConfigFile, ACommentMayBeInAnyEncoding) {
  EXPECT_EQ(read(yaml, "# caf\xe9\nport: 1"), "port=1\n");
  EXPECT_EQ(read(json, "{\"port\": 1, // caf\xe9\n}"), "port=1\n");
}

TEST(ConfigFile, AStringThatLooksLikeACommentStays) {
  EXPECT_EQ(read(json, R"({"session_key": "\"//a,] /* b */\\"})"),
            "session-key=\"//a,] /* b */\\\n");
}

TEST(ConfigFile, KeepsNamesThatLookLikeNumbers) {
  EXPECT_EQ(read(yaml, "static_models: [1.10, 007, no]"), "static-models=1.10,007,no\n");
  EXPECT_EQ(read(json, R"({"static_models": [1.10, -7]})"), "static-models=1.10,-7\n");
}

TEST(ConfigFile, WarnsOfAKeyThatIsSetTwice) {
  EXPECT_EQ(read(json, "{\"port\": 1,\n\"port\": 2}"),
            "port=2\nf, line 2: port is set twice, and this one counts\n");
}

TEST(ConfigFile, AMistakeNamesItsLine) {
  EXPECT_EQ(read(yaml, "port: 1\nrouting_logc: session\n"),
            "f, line 2: unknown key 'routing_logc'. Did you mean 'routing_logic'?");
  EXPECT_EQ(read(yaml, "static_models:\n  m:\n    static_backend: [http://a]\n"),
            "f, line 3: unknown key 'static_backend'. Did you mean 'static_backends'?");
  EXPECT_EQ(read(json, "{\n\"port\": 1,\n\"host\": [\"a\"]}"), "f, line 3: host takes one value");
  EXPECT_EQ(read(json, "{\n\"port\": 1\n\"host\": \"a\"}"),
            "f, line 3: not valid JSON: unexpected string literal; expected '}'");
  EXPECT_EQ(read(yaml, "\nlog_stats: maybe"),
            "f, line 2: log_stats: 'maybe' is neither true nor false");
  EXPECT_EQ(read(yaml, "\nstatic_models: caf\xe9\n"),
            "f, line 2: this is not UTF-8: save the file as UTF-8");
  EXPECT_EQ(read(yaml, "port: 1\n---\nport: 2\n"),
            "f, line 3: not valid YAML: a second document starts here");
  EXPECT_EQ(read(yaml, "dynamic_config_json: other.json"),
            "f, line 1: dynamic_config_json can only be given as a flag");
  EXPECT_EQ(read(json, "[1]"), "f, line 1: expected keys with values, such as static_backends");
  EXPECT_EQ(read(yaml, ","), "f, line 1: not valid YAML: no value can start here");
  EXPECT_EQ(read(yaml, "{port: 1}\n, a"), "f, line 2: not valid YAML: no value can start here");
  EXPECT_TRUE(read(yaml, "port: 1\n  host: a\n").starts_with("f, line 2: not valid YAML"));
}

TEST(ConfigFile, EndlessNestingIsRefused) {
  std::string deep = std::string(100'000, '[') + std::string(100'000, ']');
  for (const std::string& text : {"host: &loop [*loop]"s, "host: " + deep}) {
    EXPECT_TRUE(read(yaml, text).starts_with("f, line 1: not valid YAML"));
  }
  std::string doubling = "a0: &a0 [x, x]\n";
  for (int i = 1; i < 40; ++i) doubling += fmt::format("a{0}: &a{0} [*a{1}, *a{1}]\n", i, i - 1);
  EXPECT_TRUE(read(yaml, doubling).ends_with("it is nested too deeply or is too large"));
  EXPECT_EQ(read(json, "{\"host\": " + deep + "}"), "f, line 1: host takes one value");
}

}  // namespace
}  // namespace warmroute
