#pragma once

#include <optional>
#include <string_view>

namespace warmroute::batches {

// The byte, counted from 1, at which `text` stops being JSON. Nothing if all of it is. Unlike
// JsonView, this looks into every value.
std::optional<size_t> find_json_fault(std::string_view text);

}  // namespace warmroute::batches
