#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace warmroute::pii {

// Appends text as a reader would understand it. JSON's escapes are undone, also those of JSON
// within a string, such as a tool's arguments. Wide, typographic and percent-encoded forms of
// ASCII become ASCII, and invisible characters and a terminal's colours go.
void append_plain_text(std::string& out, std::string_view written);

// How much of `written`, up to `most` bytes, can be made plain apart from the rest. `most` is even.
size_t whole_prefix_size(std::string_view written, size_t most);

constexpr bool continues_character(char c) { return (c & 0xc0) == 0x80; }

}  // namespace warmroute::pii
