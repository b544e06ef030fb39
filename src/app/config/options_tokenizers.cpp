#include <map>
#include <string>

#include "app/config/options.h"
#include "tokenizer/settings.h"

namespace warmroute {
namespace {

flags::Value by_model(std::map<std::string, std::string>& target, const std::string& placeholder) {
  auto assign = [&target, placeholder](std::string_view text) -> flags::Parsed<> {
    size_t equals = text.find('=');
    if (equals == 0 || equals == std::string_view::npos || equals + 1 == text.size()) {
      return flags::unreadable("'" + std::string(text) + "' is not of the form " + placeholder);
    }
    target[std::string(text.substr(0, equals))] = text.substr(equals + 1);
    return {};
  };
  auto show = [&target] {
    std::string all;
    for (const auto& [model, value] : target) {
      all.append(all.empty() ? "" : ",").append(model).append("=").append(value);
    }
    return all;
  };
  return {flags::Value::Kind::repeated, placeholder, assign, show};
}

}  // namespace

void add_tokenizer_options(flags::Table& table, TokenizerSettings& settings) {
  table.section("Tokenizers");
  table.add("tokenizer", by_model(settings.sources, "MODEL=PATH_OR_HUB_ID"),
            "Where a model's tokenizer is, if not at its card's root. MODEL=engine always asks the "
            "engine.");
  table.add("chat-template", by_model(settings.chat_templates, "MODEL=FILE"),
            "The chat template that a model's engines were started with, if not its own.");
  table.add("tokenize-timeout", flags::positive_seconds(settings.wait),
            "How long a request waits for its tokens before it is placed without them.");
  table.add("tokenizer-check-every", flags::integer(settings.check_every),
            "After a model's first requests, compare the ids of one in this many with the "
            "engine's. 0 turns all checks off.");
  table.add("tokenizer-cache-bytes", flags::bytes(settings.cache_bytes),
            "Memory for the earlier turns of chats, which are then not tokenized again.");
  table.add("max-tokenizers", flags::integer(settings.max_loaded, 1),
            "The most tokenizers to hold in memory. The engines tokenize for further models.");
  table.add(
      "tokenizers-max-memory", flags::bytes(settings.max_loaded_bytes),
      "Memory for tokenizers, also while one loads. The engines tokenize for further models.");
  table
      .add("tokenize-max-memory", flags::bytes(settings.max_working_bytes, 1 << 20),
           "Memory for the prompts that are being tokenized. One that needs more than is left is "
           "placed without its tokens.")
      .yields_prefixes = true;
}

}  // namespace warmroute
