#include "app/config/load.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "app/config/options.h"
#include "app/config/python_router_flags.h"
#include "lib/base/file.h"

namespace warmroute {
namespace {

using namespace std::chrono_literals;
using Strings = std::vector<std::string>;
using Words = std::vector<std::string_view>;

constexpr std::string_view kBackends = "--static-backends=http://a:1,http://b:2";

// The exit code and message of the mistake, or nothing.
std::string mistake_in(Words arguments) {
  auto startup = load_settings(arguments);
  return startup ? "" : std::to_string(startup.error().exit_code) + " " + startup.error().message;
}

Configuration load(Words arguments) {
  EXPECT_EQ(mistake_in(arguments), "");
  return load_settings(arguments).value().configuration;
}

TEST(Load, BackendsAloneAreEnough) {
  Settings settings = load({kBackends}).settings;
  EXPECT_EQ(settings.discovery.mode, DiscoveryMode::static_list);
  EXPECT_EQ(settings.host, "0.0.0.0");
  EXPECT_EQ(settings.port, 8001);
  EXPECT_EQ(settings.discovery.scrape_interval, 30s);
}

TEST(Load, EveryPrefixOfThePythonRouterStillNamesItsFlag) {
  Settings settings;
  flags::Table table = option_table(settings);
  for (const PythonRouterFlag& flag : kPythonRouterFlags) {
    std::string_view name = flag.name;
    const flags::Option* option = table.find(name);
    EXPECT_NE(option, nullptr) << name;
    for (size_t length = 1; option != nullptr && length <= name.size(); ++length) {
      std::string_view prefix = name.substr(0, length);
      auto shares = [&](const PythonRouterFlag& other) { return other.name.starts_with(prefix); };
      if (shares({"help"}) || std::ranges::count_if(kPythonRouterFlags, shares) > 1) continue;
      std::string argument = "--" + std::string(prefix);
      if (option->value.kind != flags::Value::Kind::toggle) argument += "=1";
      auto line = flags::read_command_line(table, Words{argument});
      ASSERT_TRUE(line) << line.error().message;
      EXPECT_EQ(line->assignments.at(0).name, name);
    }
  }
}

TEST(Load, EachOptionIsDeclaredOnceAndTheFilesKeysReload) {
  Settings settings;
  flags::Table table = option_table(settings);
  for (const flags::Option& option : table.options()) {
    EXPECT_EQ(table.find(option.name), &option) << option.name;
  }
  for (const auto& [name, file_wins] : kPythonRouterFlags) {
    EXPECT_TRUE(!file_wins || table.find(name)->is_reloadable) << name;
  }
}

TEST(Load, TheOptionsPageIsCurrent) {
  EXPECT_TRUE(load_settings(Words{"--help-markdown"})->printout ==
              read_file("../docs/options.md").value())
      << "Run: build/warmroute --help-markdown > docs/options.md";
}

TEST(Load, AcceptsSingleLabelHostsIpv6AndColonsInAliasTargets) {
  EXPECT_EQ(mistake_in({"--static-backends=http://vllm,https://[fd00::7]:8000/prefix/",
                        "--static-aliases=fast:llama:8b"}),
            "");
}

TEST(Load, FailedValidationExitsWithOneAndNamesTheFlags) {
  const std::pair<Words, std::string_view> cases[] = {
      {{}, "no engines: give --static-backends URL,URL or --service-discovery k8s"},
      {{"--service-discovery=static"}, "--service-discovery static needs --static-backends"},
      {{kBackends, "--static-models=m"},
       "--static-models has 1 item but --static-backends has 2: give one per backend"},
      {{kBackends, "--static-models=,m"}, "--static-models: item 1 is empty"},
      {{"--static-backends=a:8000"},
       "--static-backends: item 1, 'a:8000', is not an engine's URL: it does not start with "
       "http:// or https://"},
      {{"--static-backends=http://me:secret@a"},
       "--static-backends: item 1 is not an engine's URL: it has a user name or password"},
      {{kBackends, "--static-aliases=fast"}, "--static-aliases: 'fast' is not ALIAS:MODEL"},
      {{kBackends, "--static-kv-events=none,tcp://b"},
       "--static-kv-events: 'tcp://b' is not tcp://HOST:PORT or tcp://HOST:PORT/REPLAY_PORT"},
      {{kBackends, "--static-backend-health-checks"},
       "--static-backend-health-checks needs --static-model-types"},
      {{kBackends, "--static-backend-health-checks", "--static-model-types=chat,embedding"},
       "--static-model-types: 'embedding' is not one of chat, completion, embeddings, rerank, "
       "score, transcription, vision, messages. Did you mean 'embeddings'?"},
      {{kBackends, "--routing-logic=session"}, "--routing-logic session needs --session-key"},
      {{kBackends, "--log-stats", "--log-stats-interval=0"},
       "--log-stats-interval must be greater than 0"},
      {{kBackends, "--engine-stats-interval", "-1"},
       "--engine-stats-interval: must be greater than 0, not -1"},
      {{kBackends, "--sentry-traces-sample-rate=2"},
       "--sentry-traces-sample-rate: must be at most 1, not 2"},
  };
  for (const auto& [arguments, message] : cases) {
    EXPECT_EQ(mistake_in(arguments), "1 " + std::string(message));
  }
}

TEST(Load, FlagsThatTheModeDoesNotUseAreAccepted) {
  EXPECT_EQ(mistake_in({"--service-discovery=k8s", "--static-backends=?", "--static-models=a,b",
                        "--log-stats-interval=-1", "--static-backend-health-checks"}),
            "");
  EXPECT_EQ(mistake_in({kBackends, "--static-model-types=x,y", "--k8s-label-selector="}), "");
}

TEST(Load, OnlyTrueOpensAGateAndItsLastMentionDecides) {
  auto gates = [](std::string_view flag) { return load({kBackends, flag}).settings.gates; };
  EXPECT_TRUE(gates("--feature-gates=X, SemanticCache = TRUE").semantic_cache());
  EXPECT_FALSE(gates("--feature-gates=SemanticCache=1").semantic_cache());
  EXPECT_FALSE(gates("--feature-gates=SemanticCache=true,SemanticCache=false").semantic_cache());
  EXPECT_TRUE(gates("--feature-gates=PIIDetection=true").pii_detection());
  EXPECT_TRUE(gates("--feature-gates=PII=true").pii_detection());
}

TEST(Load, ReadsTheEnvironment) {
  setenv("VLLM_API_KEY", "key\n", 1);
  setenv("OPENAI_API_KEY", "other", 1);
  setenv("LOADAWARE_BETA", "2.5", 1);
  EXPECT_EQ(load({kBackends}).settings.proxy.split_request_key, "other");
  EXPECT_EQ(load({kBackends}).settings.proxy.engine_key, "key");
  EXPECT_EQ(load({kBackends}).settings.policy.loadaware_beta, 2.5);
  EXPECT_EQ(load({kBackends, "--loadaware-beta=3"}).settings.policy.loadaware_beta, 3);
  unsetenv("VLLM_API_KEY");
  unsetenv("OPENAI_API_KEY");
  unsetenv("LOADAWARE_BETA");
}

class WithFile : public testing::Test {
 protected:
  ~WithFile() override { std::remove(path.c_str()); }

  Words file_holding(std::string_view text, Words flags = {}) {
    FILE* file = std::fopen(path.c_str(), "w");
    std::fwrite(text.data(), 1, text.size(), file);
    std::fclose(file);
    flags.insert(flags.end(), {"--dynamic-config-yaml", path});
    return flags;
  }

  const std::string path = testing::TempDir() + "warmroute-" + std::to_string(getpid()) + ".yaml";
};

TEST_F(WithFile, AFlagWinsExceptForTheKeysThatThePythonRouterReloads) {
  Configuration loaded = load(
      file_holding("port: 1\nhost: '::'\nlog_level: error\nrouting_logic: priority\n",
                   {kBackends, "--port=2", "--log-level=debug", "--routing-logic=roundrobin"}));
  EXPECT_EQ(loaded.settings.port, 2);
  EXPECT_EQ(loaded.settings.host, "::");
  EXPECT_EQ(loaded.settings.logging.level, log::Level::debug);
  EXPECT_EQ(loaded.settings.routing_logic, "priority");
  EXPECT_EQ(
      loaded.warnings,
      (Strings{path + ", line 4: routing_logic overrides --routing-logic",
               "Engines honour priorities only if they run with --scheduling-policy priority"}));
}

TEST_F(WithFile, MistakesNameTheLine) {
  EXPECT_EQ(mistake_in(file_holding("\nport: many\n", {kBackends})),
            "1 " + path + ", line 2: port: 'many' is not a whole number");
  EXPECT_EQ(mistake_in(file_holding("port: 1\nstatic_model_labels: [a, b, c]\n", {kBackends})),
            "1 " + path +
                ", line 2: static_model_labels has 3 items but --static-backends has 2: "
                "give one per backend");
  EXPECT_EQ(mistake_in({"--dynamic-config-json=/nowhere.json"}),
            "1 cannot read /nowhere.json: No such file or directory");
  EXPECT_EQ(mistake_in({"--dynamic-config-json=a", "--dynamic-config-yaml=b"}),
            "2 give --dynamic-config-yaml or --dynamic-config-json, not both");
}

TEST_F(WithFile, AReloadKeepsFlagsAndWhatNeedsARestart) {
  Configuration running = load(file_holding("port: 1\nstatic_aliases: a:m\nsession_key: file\n",
                                            {kBackends, "--session-key=flag", "--kv-aware=7"}));
  auto next = reload_settings(running, "port: 2\nrouting_logic: session\n");
  ASSERT_TRUE(next) << next.error();
  EXPECT_EQ(next->settings.routing_logic, "session");
  EXPECT_EQ(next->settings.policy.session_key, "flag");
  EXPECT_EQ(next->settings.policy.kv_aware_threshold, 7);
  EXPECT_EQ(next->settings.discovery.static_list.aliases, Strings{});
  EXPECT_EQ(next->settings.port, 1);
  EXPECT_EQ(next->warnings, Strings{"The change of port needs a restart"});
  EXPECT_EQ(reload_settings(*next, "port: 1\n")->warnings, Strings{});
}

TEST_F(WithFile, AReloadRefusesWhatAStartWould) {
  Configuration running = load(file_holding("port: 1\n", {kBackends}));
  for (const char* text : {"port: many\n", "callbacks: a\n", "routing_logic: session\n", ""}) {
    EXPECT_FALSE(reload_settings(running, text)) << text;
  }
}

TEST_F(WithFile, TheDynamicConfigIsItselfAValidFile) {
  Configuration running = load(file_holding("static_aliases: {'a\"': m}\n", {kBackends}));
  std::string json = dynamic_config_json(running.settings);
  EXPECT_TRUE(json.starts_with(R"({"callbacks":null,"decode_model_labels":null,)")) << json;
  EXPECT_NE(json.find(R"("static_aliases":"a\":m")"), json.npos) << json;
  EXPECT_EQ(dynamic_config_json(load(file_holding(json)).settings), json);
}

}  // namespace
}  // namespace warmroute
