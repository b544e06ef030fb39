#include "extensions/pii/checksums.h"

#include <algorithm>

namespace warmroute::pii {
namespace {

struct Issuer {
  std::string_view first_prefix;
  std::string_view last_prefix;
  size_t least_digits;
  size_t most_digits;
};

constexpr Issuer kIssuers[] = {
    {"4", "4", 13, 13},       {"4", "4", 16, 16},   {"4", "4", 19, 19},    // Visa
    {"2221", "2720", 16, 16}, {"50", "58", 16, 16},                        // Mastercard and Maestro
    {"34", "34", 15, 15},     {"37", "37", 15, 15},                        // American Express
    {"300", "305", 14, 14},   {"36", "36", 14, 16}, {"38", "39", 14, 16},  // Diners Club
    {"3528", "3589", 16, 19},                                              // JCB
    {"2200", "2204", 16, 19},                                              // Mir
    {"60", "67", 16, 19},  // Discover, UnionPay, RuPay and Maestro
};

bool passes_luhn(std::string_view digits) {
  int sum = 0;
  for (size_t i = 0; i < digits.size(); ++i) {
    const int digit = (digits[digits.size() - 1 - i] - '0') * (i % 2 == 0 ? 1 : 2);
    sum += digit > 9 ? digit - 9 : digit;
  }
  return sum % 10 == 0;
}

}  // namespace

bool is_card_number(std::string_view digits) {
  return passes_luhn(digits) && std::ranges::any_of(kIssuers, [&](const Issuer& issuer) {
           const std::string_view prefix = digits.substr(0, issuer.first_prefix.size());
           return digits.size() >= issuer.least_digits && digits.size() <= issuer.most_digits &&
                  prefix >= issuer.first_prefix && prefix <= issuer.last_prefix;
         });
}

bool is_iban(std::string_view characters) {
  if (characters.size() < 15 || characters.size() > 34) return false;
  int remainder = 0;
  for (size_t i = 0; i < characters.size(); ++i) {
    const char c = characters[(i + 4) % characters.size()];
    remainder = (c <= '9' ? remainder * 10 + (c - '0') : remainder * 100 + (c - 'A' + 10)) % 97;
  }
  return remainder == 1;
}

}  // namespace warmroute::pii
