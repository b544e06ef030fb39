#include "tokenizer/tokenize_command.h"

#include <iostream>

#include "lib/base/text.h"
#include "lib/json/json_builder.h"
#include "tokenizer/loader.h"

namespace warmroute {
namespace {

constexpr flags::Command kCommand{
    "warmroute tokenize", "[OPTIONS] PATH_OR_HUB_ID < REQUESTS",
    "Print the token ids that the router finds for request bodies, given one on each line."};

struct Options {
  std::vector<std::string> sources;
  std::string template_file;
  Api api = Api::chat;
  bool render = false;
};

Task<> load(const Options& options, Result<LoadedTokenizer>& loaded) {
  TokenizerLoader loader(TurnCache(TokenizerSettings().cache_bytes), {}, /*skips_encoders=*/false);
  Cancellation never;
  loaded = co_await loader.load({options.sources, options.template_file}, [] {}, never);
}

Result<std::string> answer(std::string_view line, const LocalTokenizer& tokenizer,
                           const Options& options) {
  auto body = JsonView::parse(line);
  if (!body) return fail("the line is not a JSON object");
  auto prompt = Prompt::read(options.api, *body, tokenizer.folds_system());
  if (!prompt) return fail("the request has no prompt for this --api");
  if (options.render && prompt->ids.empty()) {
    auto text = tokenizer.render(*prompt);
    if (!text) return text;
    return JsonObjectBuilder().set("text", *text).take();
  }
  auto encoded = prompt->ids.empty() ? tokenizer.encode(*prompt) : Encoded{prompt->ids};
  if (!encoded) return fail(encoded.error());
  prompt->truncate(encoded->ids);
  return JsonObjectBuilder().set("count", encoded->ids.size()).set("tokens", encoded->ids).take();
}

}  // namespace

int run_tokenize(flags::Arguments arguments) {
  Options options;
  flags::Table table;
  table.add("api",
            flags::choice(options.api, {{"chat", Api::chat},
                                        {"completions", Api::completions},
                                        {"responses", Api::responses},
                                        {"messages", Api::messages},
                                        {"embeddings", Api::embeddings}}),
            "The API that the requests are for.");
  table.add("chat-template", flags::text(options.template_file, "FILE"),
            "A chat template to use instead of the model's own.");
  table.add("render", flags::toggle(options.render),
            "Print each prompt's text instead of its ids.");
  table.operands(options.sources);
  table.require([&]() -> Result<> {
    if (options.sources.size() == 1) return {};
    return fail("name one tokenizer: a folder, a tokenizer.json or a Hub id");
  });
  if (auto code = flags::parse_or_explain(kCommand, table, arguments)) return *code;

  Result<LoadedTokenizer> loaded;
  Loop().run(load(options, loaded));
  if (!loaded) {
    std::cerr << kCommand.name << ": " << loaded.error() << '\n';
    return 1;
  }
  std::ios::sync_with_stdio(false);
  int code = 0;
  for (std::string line; std::getline(std::cin, line);) {
    if (trim(line).empty()) continue;
    auto result = answer(line, *loaded->tokenizer, options);
    if (!result) code = 1;
    std::cout << (result ? *result : JsonObjectBuilder().set("error", result.error()).take())
              << '\n';
  }
  return code;
}

}  // namespace warmroute
