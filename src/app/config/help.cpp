#include "app/config/help.h"

#include "lib/flags/help.h"

namespace warmroute {
namespace {

constexpr std::string_view kSummary =
    R"(Routes OpenAI API requests to vLLM engines. This is enough to start:

  warmroute --static-backends http://10.0.0.1:8000,http://10.0.0.2:8000

Commands:
  check       Validate the options below, and report what they can reach.
  demo        Run modelled engines, the router and some traffic on this machine.
  replay      Compare policies on a trace, in virtual time.
  sim-engine  Serve modelled engines.
  tokenize    Print the token ids that the router would see in a request.

VLLM_API_KEY is the key for the router's own calls to engines. With disaggregated_prefill,
OPENAI_API_KEY is sent for a client that sent no key.)";

constexpr std::string_view kPageHead = R"(# Options

<!-- Made by `build/warmroute --help-markdown > docs/options.md` from the table in src/app/config. -->

Write `--flag value` or `--flag=value`. Any unambiguous prefix of a flag works, and the last repeat
wins. `SECONDS` may have a fraction or a unit (`0.5`, `250ms`, `5m`), and `BYTES` a unit (`64MiB`).
An unknown flag, a bad choice or a malformed number exits with 2, and any other mistake with 1.

A [config file](configuration.md) may set any flag. Those marked *reloads* change without a restart.
`VLLM_API_KEY` is the key for the router's own calls to engines. With `disaggregated_prefill`,
`OPENAI_API_KEY` is sent for a client that sent no key. Neither has a flag, since other users of a
machine can read a command line.
)";

}  // namespace

std::string router_help(const flags::Table& table) {
  return flags::help_text({"warmroute", "[COMMAND] [OPTIONS]", kSummary}, table);
}

std::string options_page(const flags::Table& table) {
  return std::string(kPageHead) + flags::help_markdown(table);
}

}  // namespace warmroute
