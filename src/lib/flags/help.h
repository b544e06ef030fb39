#pragma once

#include <string>

#include "lib/flags/command_line.h"

namespace warmroute::flags {

// For a terminal.
std::string help_text(const Command& command, const Table& table);

// A heading and a Markdown table for each section.
std::string help_markdown(const Table& table);

}  // namespace warmroute::flags
