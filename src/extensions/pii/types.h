#pragma once

#include <array>
#include <cstddef>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/base/result.h"

namespace warmroute::pii {

enum class Type {
  email,
  phone,
  ssn,
  credit_card,
  ip_address,
  api_key,
  bank_account,
  mac_address,
  name,
  address,
  passport,
  drivers_license,
  tax_id,
};

struct TypeNames {
  std::string_view own;  // in flags, replies and metrics
  std::string_view presidio;
};

// In the order of Type.
inline constexpr TypeNames kTypeNames[] = {
    {"email", "EMAIL_ADDRESS"},
    {"phone", "PHONE_NUMBER"},
    {"ssn", "US_SSN"},
    {"credit_card", "CREDIT_CARD"},
    {"ip_address", "IP_ADDRESS"},
    {"api_key", "API_KEY"},
    {"bank_account", "IBAN_CODE"},
    {"mac_address", "MAC_ADDRESS"},
    {"name", "PERSON"},
    {"address", "LOCATION"},
    {"passport", "US_PASSPORT"},
    {"drivers_license", "US_DRIVER_LICENSE"},
    {"tax_id", "US_ITIN"},
};
inline constexpr size_t kTypeCount = std::size(kTypeNames);

constexpr size_t index_of(Type type) { return static_cast<size_t>(type); }
constexpr const TypeNames& names_of(Type type) { return kTypeNames[index_of(type)]; }

// Each type once, in the order of Type.
Result<std::vector<Type>> parse_types(const std::vector<std::string>& names);

// The best score of each type that was seen. It holds none of the text, so none can leak.
class Findings {
 public:
  void add(Type type, double score);
  std::optional<double> score(Type type) const { return scores_[index_of(type)]; }
  std::vector<Type> types() const;

 private:
  std::array<std::optional<double>, kTypeCount> scores_;
};

}  // namespace warmroute::pii
