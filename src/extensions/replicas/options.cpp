#include "extensions/replicas/settings.h"

namespace warmroute {

void add_replicas_options(flags::Table& table, ReplicaSettings& settings) {
  table.section("Replicas");
  table
      .add("state-url", flags::text(settings.state_url, "URL"),
           "Share load, the owners of responses and key rates with the other replicas, through "
           "Redis or Valkey at redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]. Use rediss:// "
           "for TLS.")
      .environment("WARMROUTE_STATE_URL");
  table.add("state-prefix", flags::text(settings.state_prefix, "NAME"),
            "Starts the names of the channel and the key in that store. Routers that are not "
            "replicas of each other need different ones.");
  table.add("state-ca-file", flags::text(settings.state_ca_path, "PATH"),
            "PEM certificates to trust for rediss://, in place of the system's.");
  table.require([&settings]() -> Result<> {
    if (settings.state_prefix.empty()) return fail("--state-prefix must not be empty");
    return {};
  });
}

}  // namespace warmroute
