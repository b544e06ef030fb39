#include "extensions/pii/types.h"

#include <algorithm>

namespace warmroute::pii {

Result<std::vector<Type>> parse_types(const std::vector<std::string>& names) {
  if (names.empty()) return fail("--pii-types: the list is empty, so nothing would be refused");
  Findings named;
  for (const std::string& name : names) {
    const TypeNames* row = std::ranges::find(kTypeNames, name, &TypeNames::own);
    if (row == std::end(kTypeNames)) {
      std::string error = "--pii-types: '" + name + "' is not one of";
      for (const TypeNames& known : kTypeNames) error.append(" ").append(known.own);
      return fail(std::move(error));
    }
    named.add(static_cast<Type>(row - kTypeNames), 1);
  }
  return named.types();
}

void Findings::add(Type type, double score) {
  std::optional<double>& best = scores_[index_of(type)];
  best = std::max(best.value_or(score), score);
}

std::vector<Type> Findings::types() const {
  std::vector<Type> seen;
  for (size_t i = 0; i < kTypeCount; ++i) {
    if (scores_[i]) seen.push_back(static_cast<Type>(i));
  }
  return seen;
}

}  // namespace warmroute::pii
