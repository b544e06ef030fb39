#include "extensions/pii/rules.h"

#include <arpa/inet.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>

#include "extensions/pii/checksums.h"
#include "lib/base/text.h"

namespace warmroute::pii {
namespace {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_capital(char c) { return c >= 'A' && c <= 'Z'; }
constexpr bool is_small_letter(char c) { return c >= 'a' && c <= 'z'; }
constexpr bool is_alphanumeric(char c) { return is_digit(c) || is_small_letter(to_lower(c)); }

bool has(std::string_view text, char c) { return text.find(c) != text.npos; }

bool has(std::string_view text, const RE2& pattern) {
  return RE2::PartialMatch({text.data(), text.size()}, pattern);
}

std::string without_separators(std::string_view text) {
  std::string kept(text);
  std::erase_if(kept, [](char c) { return !is_alphanumeric(c); });
  return kept;
}

// Not a piece of a decimal, a version, a UUID or a serial number.
bool stands_alone(const Match& match, std::string_view joiners = ".-") {
  const auto& [before, text, after] = match;
  const bool joins_before =
      before.size() >= 2 && has(joiners, before.back()) && is_digit(before[before.size() - 2]);
  const bool joins_after = after.size() >= 2 && has(joiners, after[0]) && is_digit(after[1]);
  return !joins_before && !joins_after;
}

bool accepts_email(const Match& match) {
  static const RE2 git_before(R"((?:^|[^\w.-])gi$)", RE2::Latin1);
  static const RE2 url_before(R"(://[\w.~%!$*+:#^-]*$)", RE2::Latin1);
  // icon@2x.png, getty@tty1.service, react@18.x.min, and Python's x@self.weight.
  static const RE2 code(
      R"(@(?:self|np|torch|v?\d+\.\d+)\.|\.(?:png|jpe?g|gif|svg|webp|ico|js|ts|css|json|ya?ml|txt|)"
      R"(html|conf|log|gz|tgz|patch|service|socket|timer|target|slice|transpose|reshape|view|)"
      R"(permute|weight)$)",
      RE2::Latin1);
  static const RE2 code_after(R"(^(?:\(\)|_[a-z]))", RE2::Latin1);
  static const RE2 usual_domain(R"(\.(?:com|org|net|edu|gov|io)(?:\.[a-z]{2})?$)", RE2::Latin1);
  const bool is_code =
      (has(match.text, code) || has(match.after, code_after)) && !has(match.text, usual_domain);
  const bool is_git_remote = match.text.starts_with("t@") && has(match.before, git_before) &&
                             (match.after.starts_with(':') || match.after.starts_with('/'));
  return !is_git_remote && !is_code && !has(match.before, url_before);
}

bool follows_phone_word(const Match& match) {
  static const RE2 word(R"((?i)phone|mobile|whatsapp|(?:\b|_)(?:tel|cell|fax|sms)(?:\b|_)|)"
                        R"(\b(?:call|text|dial|reach|contact)(?: [a-z]+){0,3}:? $|\bmy number)",
                        RE2::Latin1);
  return has(match.before, word);
}

// 3-3-4 digits. With only spaces or nothing between them, they could be any numbers.
bool accepts_american_phone(const Match& match) {
  if (!stands_alone(match)) return false;
  const std::string_view text = match.text;
  // One dash makes a range, and one dot a decimal.
  if (std::ranges::count(text, '-') >= 2 || std::ranges::count(text, '.') >= 2) return true;
  if (has(text, '(') || (has(text, ' ') && text[text.size() - 5] == '-')) return true;
  const bool is_unix_time = text.size() == 10 && text[0] <= '1';
  return !has(text, '.') && !is_unix_time && follows_phone_word(match);
}

bool accepts_international_phone(const Match& match) {
  const bool is_sum = !match.before.empty() &&
                      (is_alphanumeric(match.before.back()) || has(")]+", match.before.back()));
  const bool is_decimal = std::ranges::count(match.text, '.') == 1;
  if (is_sum || !stands_alone(match)) return false;
  const size_t digits = std::ranges::count_if(match.text, is_digit);
  if (digits < 10) return false;
  if (follows_phone_word(match)) return true;
  const size_t first_group = match.text.find_first_of(" .-(");
  if (first_group == std::string_view::npos) return digits >= 11 && digits <= 13;
  // Not a date or a row of figures in a diff.
  return first_group <= 4 && !is_decimal && digits <= (match.text[1] == '1' ? 11 : 15);
}

bool accepts_ssn(const Match& match) {
  static const RE2 word(R"((?i)(?:\b|_)ssn|social.?security)", RE2::Latin1);
  const std::string digits = without_separators(match.text);
  if (digits.starts_with("000") || digits.starts_with("666") || digits.substr(3, 2) == "00" ||
      digits.ends_with("0000") || !stands_alone(match)) {
    return false;
  }
  return std::ranges::count(match.text, '-') == 2 || has(match.before, word);
}

bool accepts_card(const Match& match) {
  static const RE2 word(R"((?i)card|visa|\b(?:cc|pan)\b)", RE2::Latin1);
  const std::string digits = without_separators(match.text);
  if (!is_card_number(digits) || !stands_alone(match)) return false;
  // One in ten numbers passes the check, and few cards are as long as a time or a 64-bit id.
  const bool is_usual = digits.size() >= 14 && digits.size() <= 16;
  return is_usual || digits.size() < match.text.size() || has(match.before, word);
}

bool accepts_ipv4(const Match& match) {
  static const RE2 version(
      R"((?i)(?:(?:version|release|build|section|clause|chapter|\boid|\bver|\brev)[\W_]{0,6}|)"
      R"([=<>~]=|\xa7 ?|[a-z][-.]|(?:chrome|safari|firefox|edg|opr)/)$)",
      RE2::Latin1);
  static const RE2 word(R"((?i)(?:\b|_)ip(?:v4)?(?:\b|_))", RE2::Latin1);
  std::array<uint8_t, 4> octets{};
  if (inet_pton(AF_INET, std::string(match.text).c_str(), octets.data()) != 1) return false;
  // These are nobody's: loopback, link-local, multicast, masks and whole networks.
  if (octets[0] == 0 || octets[0] == 127 || octets[0] >= 224 || octets[3] == 0 ||
      (octets[0] == 169 && octets[1] == 254)) {
    return false;
  }
  if (!stands_alone(match, ".")) return false;
  // 4.2.10.1 is more often a version or a heading than an address.
  const bool is_small = octets[0] != 10 && std::ranges::max(octets) < 32;
  return has(match.before, word) || (!is_small && !has(match.before, version));
}

bool accepts_ipv6(const Match& match) {
  std::array<uint8_t, 16> octets{};
  // Python's items[2000::10] is a well-formed address too.
  return std::ranges::count(match.text, ':') >= 3 && !match.before.ends_with(':') &&
         !match.after.starts_with("::") &&
         inet_pton(AF_INET6, std::string(match.text).c_str(), octets.data()) == 1;
}

// Not a placeholder such as sk-xxxx, nor a long name.
bool accepts_random_key(const Match& match) {
  const std::string_view secret = match.text.substr(4);
  const int kinds = std::ranges::any_of(secret, is_digit) +
                    std::ranges::any_of(secret, is_capital) +
                    std::ranges::any_of(secret, is_small_letter);
  return kinds >= 2;
}

// The pattern may have taken a short word after the number, such as EUR.
bool accepts_iban(const Match& match) {
  for (std::string_view text = match.text;; text = text.substr(0, text.rfind(' '))) {
    if (is_iban(without_separators(text))) return true;
    if (!has(text, ' ')) return false;
  }
}

// Not a piece of a fingerprint, nor the null or the broadcast address.
bool accepts_mac(const Match& match) {
  const auto& [before, text, after] = match;
  const bool goes_on =
      (after.size() >= 2 && after[0] == text[2] && hex_value(after[1]) >= 0) ||
      (before.size() >= 4 && before.back() == text[2] && before[before.size() - 4] == text[2]);
  return !goes_on && text.find_first_not_of("0fF:-") != text.npos;
}

bool accepts_any(const Match& /*match*/) { return true; }

constexpr Rule kRules[] = {
    // Of the name, only the last letter. \xc3 to \xd3 start accented, Greek and Cyrillic ones.
    {Type::email,
     R"((?:\w|[\xc3-\xd3][\x80-\xbf])@(?:(?:[a-zA-Z0-9-]|[\xc3-\xd3][\x80-\xbf])+\.)+)"
     R"([a-zA-Z]{2,}(?:\b|_))",
     accepts_email},
    {Type::phone,
     R"((?:(?:\b1[ .-]?)?\(\d{3}\)|(?:\b|_)(?:1[ .-]?)?\d{3})[ .-]?\d{3}[ .-]?\d{4})"
     R"((?:x\d{1,5})?(?:\b|_))",
     accepts_american_phone},
    {Type::phone,
     R"(\+[1-9]\d{0,2}[ .-]?(?:\(\d{1,4}\)[ .-]?)?\d{1,12}(?:[ .-]\d{2,8}){0,5}(?:\b|_))",
     accepts_international_phone},
    {Type::ssn, R"((?:\b|_)\d{3}[ .-]?\d{2}[ .-]?\d{4}(?:\b|_))", accepts_ssn},
    {Type::credit_card, R"(\b[2-6]\d{12,18}\b)", accepts_card},
    {Type::credit_card,
     R"((?:\b|_)[2-6]\d{3}[ -](?:\d{4}[ -]\d{4}[ -]\d{1,4}|\d{6}[ -]\d{4,5})(?:\b|_))",
     accepts_card},
    {Type::credit_card, R"((?:\b|_)[2-6]\d{3}(?:[ -]\d{4}){3}[ -]\d{3}(?:\b|_))", accepts_card},
    {Type::ip_address, R"(\b\d{1,3}(?:\.\d{1,3}){3}\b)", accepts_ipv4},
    {Type::ip_address, R"(\b[23][[:xdigit:]]{3}(?:::?[[:xdigit:]]{1,4}){2,7}\b)", accepts_ipv6},
    {Type::api_key,
     R"(\b(?:sk-[\w-]{32}|[sr]k_live_\w{24}|gh[pousr]_\w{36}|github_pat_\w{40}|glpat-[\w-]{20}|)"
     R"(hf_[a-zA-Z0-9]{34}\b|xox[abprs]-[\w-]{32}|AIza[\w-]{35}))",
     accepts_random_key},
    {Type::api_key, R"(\bA[KS]IA[A-Z2-7]{16}\b|-----BEGIN [A-Z ]{0,12}PRIVATE KEY-----\s[\w+/])",
     accepts_any},
    {Type::bank_account, R"(\b[A-Z]{2}\d{2}(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?\b)",
     accepts_iban},
    {Type::mac_address, R"(\b[[:xdigit:]]{2}(?:(?::[[:xdigit:]]{2}){5}|(?:-[[:xdigit:]]{2}){5})\b)",
     accepts_mac},
};

}  // namespace

std::span<const Rule> rules() { return kRules; }

}  // namespace warmroute::pii
