#pragma once

#include <string>
#include <string_view>

#include "extensions/pii/pattern_finder.h"

namespace warmroute::pii {

inline const PatternFinder& finder_of_all() {
  static constexpr Type kTypes[] = {Type::email,        Type::phone,      Type::ssn,
                                    Type::credit_card,  Type::ip_address, Type::api_key,
                                    Type::bank_account, Type::mac_address};
  static const PatternFinder finder = PatternFinder::make(kTypes).value();
  return finder;
}

inline std::string names_in(const Findings& findings) {
  std::string names;
  for (Type type : findings.types())
    names.append(names.empty() ? "" : " ").append(names_of(type).own);
  return names;
}

}  // namespace warmroute::pii
