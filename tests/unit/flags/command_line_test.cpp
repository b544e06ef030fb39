#include "lib/flags/command_line.h"

#include <gtest/gtest.h>

#include "lib/flags/help.h"

namespace warmroute::flags {
namespace {

using namespace std::chrono_literals;
using Strings = std::vector<std::string>;

class CommandLineTest : public testing::Test {
 protected:
  CommandLineTest() {
    table.add("port", integer(port), "The port.");
    table.add("priority", integer(priority), "The priority.");
    table.add("name", text(name), "The name.");
    table.add("names", list(names), "The names.");
    table.add("tag", repeated(tags, "TAG"), "A tag.");
    table.add("verbose", toggle(verbose), "Say more.");
    table.add("no-colour", toggle(colour, false), "Plain output.");
    table.section("Tuning");
    table.add("wait", positive_seconds(wait), "The wait.").reloadable();
    table.add("size", bytes(size), "The size.");
    table.add("rate", real(rate, 0, 1), "The rate.").environment("WARMROUTE_TEST_RATE");
    table.add("logic", choice(logic, {"roundrobin", "session"}), "The logic.");
  }

  // The exit code and message of the mistake, or nothing.
  std::string parse(std::vector<std::string_view> arguments) {
    Parsed<> done = read_command_line(table, arguments).and_then([&](const CommandLine& line) {
      return assign(table, line.assignments);
    });
    return done ? "" : std::to_string(done.error().exit_code) + " " + done.error().message;
  }

  Table table;
  uint16_t port = 8001;
  std::optional<int> priority;
  std::string name = "first";
  Strings names;
  Strings tags;
  bool verbose = false;
  bool colour = true;
  Duration wait = 30s;
  size_t size = 64 << 20;
  double rate = 0.5;
  std::string logic = "session";
};

TEST_F(CommandLineTest, TakesAValueApartOrAfterEquals) {
  EXPECT_EQ(parse({"--port", "80", "--name=a=b in (c,d)", "--verbose", "--no-colour"}), "");
  EXPECT_EQ(port, 80);
  EXPECT_EQ(name, "a=b in (c,d)");
  EXPECT_TRUE(verbose);
  EXPECT_FALSE(colour);
}

TEST_F(CommandLineTest, ValuesMayBeEmptyOrNegative) {
  EXPECT_EQ(parse({"--name", "", "--priority", "-3"}), "");
  EXPECT_EQ(name, "");
  EXPECT_EQ(priority, -3);
}

TEST_F(CommandLineTest, TheLastRepeatWinsUnlessTheFlagCollects) {
  EXPECT_EQ(parse({"--names", "a,b", "--tag", "x", "--names", "c", "--tag=y,z"}), "");
  EXPECT_EQ(names, Strings{"c"});
  EXPECT_EQ(tags, (Strings{"x", "y,z"}));
}

TEST_F(CommandLineTest, ListsAreTrimmed) {
  EXPECT_EQ(parse({"--names", " a, b ,,c,"}), "");
  EXPECT_EQ(names, (Strings{"a", "b", "", "c"}));
}

TEST_F(CommandLineTest, AnUnambiguousPrefixWorks) {
  EXPECT_EQ(parse({"--po=1", "--verb", "--name", "exact"}), "");
  EXPECT_EQ(port, 1);
  EXPECT_TRUE(verbose);
  EXPECT_EQ(name, "exact");
  EXPECT_EQ(parse({"--p", "2"}), "2 --p is ambiguous: it could be --port, --priority");
  table.find("port")->owns_prefixes = true;
  EXPECT_EQ(parse({"--p", "2"}), "");
  EXPECT_EQ(port, 2);
}

TEST_F(CommandLineTest, AMistakeNamesTheFlagAndSuggestsTheNearest) {
  EXPECT_EQ(parse({"--prot", "1"}), "2 unknown flag --prot. Did you mean '--port'?");
  EXPECT_EQ(parse({"--no_colour"}), "2 unknown flag --no_colour. Did you mean '--no-colour'?");
  EXPECT_EQ(parse({"-port"}), "2 unknown flag -port. Did you mean '--port'?");
  EXPECT_EQ(parse({"--zebra=secret"}), "2 unknown flag --zebra");
  EXPECT_EQ(parse({"--logic", "round-robin"}),
            "2 --logic: 'round-robin' is not one of roundrobin, session. Did you mean "
            "'roundrobin'?");
  EXPECT_EQ(parse({"--port", "--verbose"}), "2 --port needs a value: --port N");
  EXPECT_EQ(parse({"--port"}), "2 --port needs a value: --port N");
  EXPECT_EQ(parse({"--verbose=true"}), "2 --verbose is a switch and takes no value");
  EXPECT_EQ(parse({"--verbose", "true"}), "2 unexpected argument 'true': --verbose takes no value");
  EXPECT_EQ(parse({"--names", "a,", "b"}),
            "2 unexpected argument 'b': join the items of --names with commas and no spaces");
}

TEST_F(CommandLineTest, ABadNumberExitsWithTwoAndOneOutOfRangeWithOne) {
  EXPECT_EQ(parse({"--port", "80.5"}), "2 --port: '80.5' is not a whole number");
  EXPECT_EQ(parse({"--rate", "nan"}), "2 --rate: 'nan' is not a number");
  EXPECT_EQ(parse({"--port", "70000"}), "1 --port: must be at most 65535, not 70000");
  EXPECT_EQ(parse({"--rate", "-0.1"}), "1 --rate: must be at least 0, not -0.1");
  EXPECT_EQ(parse({"--wait", "0"}), "1 --wait: must be greater than 0, not 0");
  EXPECT_TRUE(parse({"--wait", "1e30"}).starts_with("1 --wait: must be at most"));
  EXPECT_EQ(port, 8001);
}

TEST_F(CommandLineTest, NumbersTakeUnitsAndPythonsSpellings) {
  for (auto [given, wanted] : {std::pair<const char*, Duration>{"0.3", 300ms},
                               {"250ms", 250ms},
                               {"5m", 5min},
                               {"2 s", 2s}}) {
    EXPECT_EQ(parse({"--wait", given}), "");
    EXPECT_EQ(wait, wanted);
  }
  EXPECT_EQ(parse({"--size", "1.5KiB", "--port", " +8_080"}), "");
  EXPECT_EQ(size, 1536);
  EXPECT_EQ(port, 8080);
}

TEST_F(CommandLineTest, OperandsMixWithFlagsAndFollowTwoDashes) {
  Strings files;
  table.operands(files);
  std::vector<std::string_view> arguments = {"a", "--port", "1", "-", "--", "--b"};
  EXPECT_EQ(parse_or_explain({"test"}, table, arguments), std::nullopt);
  EXPECT_EQ(files, (Strings{"a", "-", "--b"}));
}

TEST_F(CommandLineTest, AnUnreadableVariableLeavesTheDefault) {
  setenv("WARMROUTE_TEST_RATE", "fast", 1);
  EXPECT_EQ(table.read_environment(),
            Strings{"WARMROUTE_TEST_RATE is ignored: 'fast' is not a number"});
  EXPECT_EQ(rate, 0.5);
  setenv("WARMROUTE_TEST_RATE", "0.25", 1);
  EXPECT_EQ(table.read_environment(), Strings{});
  EXPECT_EQ(rate, 0.25);
  unsetenv("WARMROUTE_TEST_RATE");
}

TEST_F(CommandLineTest, HelpShowsTheDefaultsThatTheVariablesHeld) {
  EXPECT_EQ(parse({"--size", "1"}), "");
  std::string help = help_text({"test", "[OPTIONS]", "Tests."}, table);
  EXPECT_TRUE(help.starts_with("Usage: test [OPTIONS]\n\nTests.\n"));
  EXPECT_NE(help.find("\n  --size BYTES                    The size. Default: 64MiB.\n"),
            help.npos);
  EXPECT_NE(help_markdown(table).find("- `--wait SECONDS` (default: 30; *reloads*): The wait.\n"),
            help.npos);
}

}  // namespace
}  // namespace warmroute::flags
