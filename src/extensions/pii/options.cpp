#include "extensions/pii/settings.h"

namespace warmroute {

void add_pii_options(flags::Table& table, PiiSettings& settings) {
  table.section("PII detection (with --feature-gates PIIDetection=true)");
  table.add("pii-analyzer", flags::choice(settings.analyzer, {"regex", "presidio"}),
            "What looks for personal data: the built-in patterns, or a Presidio analyzer.");
  table.add("pii-types", flags::list(settings.types, "TYPE,..."),
            "What to refuse. Also api_key, bank_account and mac_address; and with presidio, name, "
            "address, passport, drivers_license and tax_id.");
  table.add("pii-presidio-url", flags::text(settings.presidio_url, "URL"),
            "Where the Presidio analyzer listens, without /analyze.");
  table.add("pii-presidio-language", flags::text(settings.language, "CODE"),
            "The language that Presidio is told the text is in.");
  table.add("pii-presidio-timeout", flags::positive_seconds(settings.timeout),
            "How long Presidio may take for each 64 KiB of text.");
  table.add("pii-score-threshold", flags::real(settings.score_threshold, 0, 1),
            "The least score at which a finding counts. The built-in patterns always score 1.");
  table.add("pii-on-analyzer-error",
            flags::choice(settings.allows_on_error, {{"block", false}, {"allow", true}}),
            "When Presidio fails: answer 503, or send the request on unchecked.");
}

}  // namespace warmroute
