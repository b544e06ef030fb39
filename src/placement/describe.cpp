#include "placement/describe.h"

#include <algorithm>

#include "protocol/text_chunks.h"
#include "protocol/token_guess.h"

namespace warmroute {
namespace {

// An id is hashed under the pool's lock, and logged.
constexpr size_t kMaxSessionIdBytes = 16384;

// The Python router reads a header as Latin-1 and hashes it as UTF-8.
std::string latin1_to_utf8(std::string_view text) {
  std::string converted;
  for (const unsigned char c : text) {
    if (c >= 0x80) converted += static_cast<char>(0xc0 | c >> 6);
    converted += static_cast<char>(c >= 0x80 ? 0x80 | (c & 0x3f) : c);
  }
  return converted;
}

std::optional<std::string> session_id(const Request& request, const PolicySettings& settings,
                                      std::optional<std::string_view> header) {
  if (settings.session_key.empty()) return std::nullopt;
  auto id = header ? latin1_to_utf8(*header) : request.session_id(settings.session_key);
  if (id && id->size() > kMaxSessionIdBytes) id->resize(kMaxSessionIdBytes);
  return id;
}

int64_t priority(const Request& request, const PolicySettings& settings,
                 std::optional<std::string_view> header) {
  if (const auto value = header ? parse_priority(*header) : std::nullopt) return *value;
  return request.priority(settings.priority_field).value_or(settings.priority_default);
}

}  // namespace

void fill_facts(RequestFacts& facts, const Request& request, std::string_view model,
                const Needs& needs, const PolicySettings& settings, const RoutingHeaders& headers) {
  facts.generates = request.route().generates_text;
  facts.has_several_sequences = facts.generates && runs_several_sequences(request);
  facts.streaming = request.streaming();
  facts.body_bytes = request.body().size();
  facts.max_tokens = request.max_tokens();
  // An upload's size says nothing of its tokens.
  if (request.json() != nullptr) {
    facts.prompt_tokens = std::min<size_t>(facts.body_bytes / kBytesPerToken, UINT32_MAX);
  }
  facts.goal = settings.goal;
  if (needs.session) facts.session_id = session_id(request, settings, headers.session);
  if (needs.priority) facts.priority = priority(request, settings, headers.priority);
  if (needs.prompt == PromptNeed::text) facts.text = text_chunks(request, model);
}

void fill_size(RequestFacts& facts, const Request& request,
               std::optional<size_t> first_prompt_tokens, bool needs_context) {
  // Code and most languages but English have more tokens than the guess gives them.
  constexpr double kGuessMargin = 2;
  auto bounded = [](double tokens) { return static_cast<uint32_t>(std::min(tokens, 1e9)); };
  const PromptCount count = count_prompts(request);
  facts.prompts = count.prompts;
  facts.choices = count.choices;
  facts.prompt_tokens = first_prompt_tokens
                            ? bounded(static_cast<double>(*first_prompt_tokens) / count.first_share)
                            : guess_prompt_tokens(request);
  if (!needs_context) return;
  const bool is_exact = first_prompt_tokens && count.prompts == 1;
  facts.context_tokens =
      bounded(facts.prompt_tokens * count.longest_share * (is_exact ? 1 : kGuessMargin) +
              facts.max_tokens.value_or(1));
}

}  // namespace warmroute
