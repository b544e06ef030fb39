warmroute_library(config PUBLIC warmroute_flags warmroute_discovery warmroute_policy
                  PRIVATE warmroute_feeds warmroute_document)
