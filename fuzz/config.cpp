// A config file is either refused with a cause, or gives settings that /health can show and that
// reading it again does not change.

#include "app/config/load.h"
#include "fuzz.h"
#include "lib/json/json_view.h"

namespace warmroute::fuzz {

void test(std::string_view input) {
  Configuration running;
  const bool is_json = input.starts_with('{');
  running.from_flags.push_back(
      {is_json ? "dynamic-config-json" : "dynamic-config-yaml", "router.conf"});
  (is_json ? running.settings.json_config_path : running.settings.yaml_config_path) = "router.conf";

  const Result<Configuration> loaded = reload_settings(running, std::string(input));
  if (!loaded) return check(!loaded.error().empty(), "a refusal has a cause");
  const std::string shown = dynamic_config_json(loaded->settings);
  check(JsonView::parse(shown).has_value(), "settings are shown as JSON");
  const Result<Configuration> again = reload_settings(*loaded, std::string(input));
  check(again && dynamic_config_json(again->settings) == shown, "a reload changes nothing");
}

}  // namespace warmroute::fuzz
