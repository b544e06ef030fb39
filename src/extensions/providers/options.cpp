#include "extensions/providers/settings.h"

namespace warmroute {

void add_providers_options(flags::Table& table, ProviderSettings& settings) {
  table.section("External providers");
  table.add("external-providers-config", flags::text(settings.config_path, "FILE"),
            "A YAML list of services outside the fleet, and the models that go to them. Alone, it "
            "implies --service-discovery external-only.");
}

}  // namespace warmroute
