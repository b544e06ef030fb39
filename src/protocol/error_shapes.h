#pragma once

#include <optional>
#include <string>
#include <string_view>

// Turns an error of any of the router's forms into the form that a client library reads.
namespace warmroute {

// What an error's body says. Nothing if the body is not an error.
std::optional<std::string> error_message(std::string_view body);

std::string_view anthropic_error_type(int status);

// These keep the body's other members. They give nothing if it is not an error, or needs no change.
std::optional<std::string> in_anthropic_shape(int status, std::string_view body,
                                              std::string_view request_id);
std::optional<std::string> in_openai_shape(int status, std::string_view body);

}  // namespace warmroute
