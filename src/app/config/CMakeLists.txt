# Each extension has its own options.
warmroute_library(config PUBLIC warmroute_access warmroute_batches warmroute_callbacks
                  warmroute_console warmroute_kubernetes warmroute_otel warmroute_picker warmroute_pii
                  warmroute_providers warmroute_replicas warmroute_resume warmroute_semantic_cache
                  warmroute_sentry PRIVATE warmroute_config_file)
