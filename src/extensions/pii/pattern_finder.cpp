#include "extensions/pii/pattern_finder.h"

#include <re2/re2.h>
#include <re2/set.h>

#include <algorithm>
#include <deque>
#include <numeric>

#include "extensions/pii/rules.h"

namespace warmroute::pii {
namespace {

constexpr size_t kContextBytes = 48;

RE2::Options byte_options() {
  RE2::Options options(RE2::Latin1);
  options.set_log_errors(false);
  options.set_never_capture(true);
  return options;
}

struct CompiledRule {
  explicit CompiledRule(const Rule& source) : rule(source), pattern(rule.pattern, byte_options()) {}

  bool is_met_in(std::string_view text) const {
    re2::StringPiece found;
    for (size_t from = 0; pattern.Match({text.data(), text.size()}, from, text.size(),
                                        RE2::UNANCHORED, &found, 1);) {
      size_t start = found.data() - text.data(), end = start + found.size();
      if (text[start] == '_') ++start;
      if (text[end - 1] == '_') --end;
      const size_t context = std::min(start, kContextBytes);
      if (rule.accepts({text.substr(start - context, context), text.substr(start, end - start),
                        text.substr(end, kContextBytes)})) {
        return true;
      }
      from = start + 1;
    }
    return false;
  }

  const Rule& rule;
  RE2 pattern;
};

}  // namespace

struct PatternFinder::Compiled {
  std::deque<CompiledRule> rules;
  // Tells in one pass which patterns occur at all. In most text, none does.
  RE2::Set all{byte_options(), RE2::UNANCHORED};
};

Result<PatternFinder> PatternFinder::make(std::span<const Type> types) {
  auto compiled = std::make_shared<Compiled>();
  for (Type type : types) {
    const size_t before = compiled->rules.size();
    for (const Rule& rule : rules()) {
      if (rule.type != type) continue;
      std::string error;
      if (compiled->all.Add(compiled->rules.emplace_back(rule).pattern.pattern(), &error) < 0) {
        return fail("RE2 refuses a PII pattern: " + error);
      }
    }
    if (compiled->rules.size() == before) {
      return fail("--pii-types: " + std::string(names_of(type).own) +
                  " needs --pii-analyzer presidio");
    }
  }
  if (!compiled->all.Compile()) return fail("RE2 has too little memory for the PII patterns");
  return PatternFinder(std::move(compiled));
}

void PatternFinder::find(std::string_view text, Findings& findings) const {
  std::vector<int> occurring;
  RE2::Set::ErrorInfo error{RE2::Set::kNoError};
  compiled_->all.Match({text.data(), text.size()}, &occurring, &error);
  if (error.kind != RE2::Set::kNoError) {
    occurring.resize(compiled_->rules.size());
    std::iota(occurring.begin(), occurring.end(), 0);
  }
  for (int index : occurring) {
    const CompiledRule& compiled = compiled_->rules[index];
    const Type type = compiled.rule.type;
    if (!findings.score(type) && compiled.is_met_in(text)) findings.add(type, 1);
  }
}

}  // namespace warmroute::pii
