routing_logic: session
session_key: x-user-id
static_aliases:
  fast: m
log_level: info
max_instance_failover_reroute_attempts: 2
enable_batch_api: true
file_retention: 0
resume_streams: true
feature_gates: SemanticCache=true,PIIDetection=true
semantic_cache_model: e
semantic_cache_timeout: 60
