#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "extensions/pii/types.h"

namespace warmroute::pii {

// Applies the rules of some types to text, in time linear in its length. Any thread.
class PatternFinder {
 public:
  // Fails for a type that no pattern can find.
  static Result<PatternFinder> make(std::span<const Type> types);

  void find(std::string_view text, Findings& findings) const;

 private:
  struct Compiled;
  explicit PatternFinder(std::shared_ptr<const Compiled> compiled)
      : compiled_(std::move(compiled)) {}

  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace warmroute::pii
