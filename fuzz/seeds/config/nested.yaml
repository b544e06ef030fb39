service_discovery: static
routing_logic: roundrobin
static_models:
  a: &x
    static_backends: [http://127.0.0.1:1]
    static_model_type: chat
  b: *x
static_aliases:
  c: a
