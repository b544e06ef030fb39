#pragma once

#include <string_view>

namespace warmroute::pii {

// Whether the digits have a card issuer's prefix and length, and pass Luhn's check.
bool is_card_number(std::string_view digits);

// Whether capitals and digits have an IBAN's length, and pass its check modulo 97.
bool is_iban(std::string_view characters);

}  // namespace warmroute::pii
