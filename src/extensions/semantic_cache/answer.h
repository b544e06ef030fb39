#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

// An answer is what is kept of a reply: its choices and usage, as one line of JSON.
namespace warmroute::semantic {

inline constexpr size_t kMaxAnswerBytes = 1 << 20;

// Nothing unless `completion` is a chat completion whose choices all ended well.
std::optional<std::string> answer_in(std::string_view completion);

// These make the body of a hit, with an id of its own.
std::string as_completion(std::string_view answer, std::string_view model, float similarity);
std::string as_stream(std::string_view answer, std::string_view model, float similarity,
                      bool with_usage);

}  // namespace warmroute::semantic
