service_discovery: static
routing_logic: session
session_key: x-user
static_backends: http://127.0.0.1:1,http://[::1]:2/v1
static_models: a,b
static_aliases: c:a
engine_stats_interval: 1.5
