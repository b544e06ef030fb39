#include "extensions/providers/providers_file.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>

namespace warmroute {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kSmallest = R"(external_providers:
  - name: one
    type: openai
    api_base: https://one.example/proxy//
)";

class ProvidersFile : public testing::Test {
 protected:
  void SetUp() override {
    setenv("OPENAI_API_KEY", "sk-default\n", 1);
    setenv("PROVIDERS_TEST_EMPTY", " ", 1);
  }
  void TearDown() override {
    unsetenv("OPENAI_API_KEY");
    unlink(path_.c_str());
  }

  Result<std::vector<Provider>> read(const std::string& text) {
    std::ofstream(path_) << text;
    return read_providers_file(path_);
  }
  Result<std::vector<Provider>> read_with(std::string_view lines) {
    return read(std::string(kSmallest).append(lines));
  }
  // From the line's number on.
  std::string mistake(const Result<std::vector<Provider>>& result) {
    return result ? "none" : result.error().substr(result.error().find(path_) + path_.size() + 1);
  }

 private:
  const std::string path_ = testing::TempDir() + "providers-" + std::to_string(getpid());
};

TEST_F(ProvidersFile, HasThePythonRoutersDefaults) {
  const Provider provider = read_with("    models: [{id: a}]\n").value().at(0);
  EXPECT_EQ(provider.base_url, "https://one.example/proxy");
  EXPECT_EQ(provider.base_path, "/proxy");
  EXPECT_EQ(provider.headers.text(), "Authorization: Bearer sk-default\r\n");
  EXPECT_EQ(provider.timeout, 30s);
  EXPECT_EQ(provider.max_retries, 3);
  EXPECT_TRUE(provider.models.at(0).aliases.empty());
  EXPECT_TRUE(read_with("").value().at(0).models.empty());
}

TEST_F(ProvidersFile, ACustomHeaderReplacesADefaultAndCannotStartAnother) {
  const auto providers = read_with(R"(    custom_headers: {authorization: "x\r\nHost: y", N: 2})");
  EXPECT_EQ(providers.value().at(0).headers.text(), "authorization: x  Host: y\r\nN: 2\r\n");
}

TEST_F(ProvidersFile, ReadsJsonSavedOnWindows) {
  const auto providers = read(
      "\xEF\xBB\xBF{\"external_providers\": [{\r\n\t\"name\": \"one\", \"type\": \"openai\",\r\n\t"
      R"("api_base": "http://a", "timeout": 1.5, "models": [{"id": "a", "aliases": ["b"]}]}]})");
  EXPECT_EQ(providers.value().at(0).timeout, 1500ms);
  EXPECT_EQ(providers.value().at(0).models.at(0).aliases, std::vector<std::string>{"b"});
}

TEST_F(ProvidersFile, NamesEachMistakeAndItsLine) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"    timeout: 0", "5: timeout must be seconds, above 0 and at most 86400"},
      {"    timeout: 30s", "5: timeout must be seconds, above 0 and at most 86400"},
      {"    max_retries: -1", "5: max_retries must be a whole number from 0 to 100"},
      {"    models: [{id: caf\xe9}]", "5: this is not UTF-8: save the file as UTF-8"},
      {"    models: ]", "5: not valid YAML: illegal flow end"},
      {"    name: two", "5: name is given twice"},
      {"    models: a", "5: models must be a list"},
      {"    models: [a]", "5: a model must be a map"},
      {"    models: [{id: a, aliases: b}]", "5: aliases must be a list"},
      {"    models:\n    - id: a\n    - {id: b, aliases: [a]}", "7: 'a' names two models"},
      {"    custom_headers: {Content-Length: 1}", "5: a header of this name cannot be set"},
      {"    custom_headers: {a b: c}", "5: a header of this name cannot be set"},
      {"    api_key_env_var: PROVIDERS_TEST_EMPTY",
       "2: the environment variable PROVIDERS_TEST_EMPTY is unset or empty"},
      {"    api_key_env_var: sk-pasted",
       "2: the environment variable that api_key_env_var names is unset or empty"},
      {"  - {name: one, type: openai, api_base: 'http://b'}", "5: two providers are named 'one'"},
      {"  - {name: two, type: azure}", "5: the only type is openai"},
      {"  - {name: two, type: openai}", "5: api_base is missing"},
      {"  - {name: two, type: openai, api_base: 'http://b/v1/'}",
       "5: api_base must leave out /v1, since each route's path has it"},
      {"  - {name: two, type: openai, api_base: 'http://me:secret@b'}",
       "5: api_base: it has a user name or password"},
  };
  for (const auto& [lines, expected] : cases) EXPECT_EQ(mistake(read_with(lines)), expected);
  EXPECT_EQ(mistake(read("providers: []")),
            "1: the file must hold a list named external_providers");
}

}  // namespace
}  // namespace warmroute
