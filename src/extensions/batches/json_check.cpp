#include "extensions/batches/json_check.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace warmroute::batches {
namespace {

struct FaultFinder : nlohmann::detail::json_sax_acceptor<nlohmann::json> {
  bool parse_error(size_t position, const std::string& /*token*/, const std::exception& /*why*/) {
    fault = position;
    return false;
  }
  std::optional<size_t> fault;
};

}  // namespace

std::optional<size_t> find_json_fault(std::string_view text) {
  FaultFinder finder;
  nlohmann::json::sax_parse(text, &finder);
  if (finder.fault) return std::min(*finder.fault, text.size());
  // The library takes a zero byte for the end.
  const size_t zero = text.find('\0');
  return zero == text.npos ? std::nullopt : std::optional(zero + 1);
}

}  // namespace warmroute::batches
