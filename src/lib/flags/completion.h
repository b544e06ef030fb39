#pragma once

#include <optional>
#include <string>

#include "lib/flags/command_line.h"

// The scripts in deploy/completion run `warmroute --complete WORD...` at each press of Tab. The
// last word is the one being typed.
namespace warmroute::flags {

inline constexpr std::string_view kComplete = "--complete";

bool asks_for_completion(Arguments arguments);

// One candidate a line, some with a tab and a description; or the one line ":files" or ":folders".
// Nothing unless `arguments` ask for completion.
std::optional<std::string> completions(const Table& table, Arguments arguments);

}  // namespace warmroute::flags
