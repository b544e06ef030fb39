#pragma once

#include <optional>

#include "proxy/line_editor.h"

namespace warmroute {

// A decode engine may count all that it was handed as cached. This puts the prefill engine's hit in
// its place, in the usage of any API.
class CachedTokensEditor final : public LineEditor {
 public:
  explicit CachedTokensEditor(http::ReplyWriter& next);

  // While it is empty, nothing is changed.
  std::optional<uint32_t> cached_tokens;

 private:
  bool takes(int status, const http::Headers& headers) const override;
  bool may_change(std::string_view lines) const override;
  void edit(std::string_view line, std::string& out) override;
};

}  // namespace warmroute
