# promtool test rules deploy/prometheus/alerts_test.yml
# In each test the job `bad` has the fault, and the others come near it and must stay quiet.
rule_files: [alerts.yml]

tests:
  - name: WarmrouteDown
    interval: 30s
    input_series:
      - series: warmroute_client_connections{job="bad", instance="a"}
        values: 0x2 stale
      - series: warmroute_client_connections{job="rolled", instance="a"}
        values: 0x2 stale
      - series: warmroute_client_connections{job="rolled", instance="b"}
        values: _x2 0x40
    alert_rule_test:
      - {alertname: WarmrouteDown, eval_time: 3m}
      - alertname: WarmrouteDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: bad, severity: critical}
            exp_annotations:
              summary: No replica of bad can be scraped.

  - name: WarmrouteReplicaDown
    interval: 30s
    input_series:
      - series: warmroute_client_connections{job="bad", instance="a"}
        values: 0x2 stale
      - series: up{job="bad", instance="a"}
        values: 1x2 0x40
      - series: up{job="engines", instance="e"}
        values: 1x2 0x40
    alert_rule_test:
      - {alertname: WarmrouteReplicaDown, eval_time: 5m}
      - alertname: WarmrouteReplicaDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: bad, instance: a, severity: warning}
            exp_annotations:
              summary: The replica a cannot be scraped.

  - name: WarmrouteNoEngines
    interval: 30s
    input_series:
      - series: vllm:num_incoming_requests_total{job="bad"}
        values: 0+9x40
      - series: vllm:healthy_pods_total{job="bad"}
        values: 1x2 stale
      - series: vllm:num_incoming_requests_total{job="idle"}
        values: 9x40
      - series: vllm:healthy_pods_total{job="idle"}
        values: 1x2 stale
      - series: vllm:num_incoming_requests_total{job="good"}
        values: 0+9x40
      - series: vllm:healthy_pods_total{job="good"}
        values: 1x40
      - series: vllm:num_incoming_requests_total{job="only-providers"}
        values: 0+9x40
    alert_rule_test:
      - {alertname: WarmrouteNoEngines, eval_time: 5m}
      - alertname: WarmrouteNoEngines
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: bad, severity: critical}
            exp_annotations:
              summary: Requests arrive at bad, and no engine is in service.

  - name: WarmrouteEngineEjected
    interval: 30s
    input_series:
      - series: warmroute_engines_ejected{job="bad", instance="a"}
        values: 2x40
      - series: warmroute_engines_ejected{job="bad", instance="b"}
        values: 2x40
      - series: warmroute_engines_ejected{job="recovered"}
        values: 1x6 0x40
    alert_rule_test:
      - {alertname: WarmrouteEngineEjected, eval_time: 4m}
      - alertname: WarmrouteEngineEjected
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: bad, severity: warning}
            exp_annotations:
              summary: 2 of the engines keep failing. The router's log names them.

  - name: WarmrouteUpstreamFailing
    interval: 30s
    input_series:
      - series: vllm:request_errors_total{job="bad", server="e", error_type="TimeoutError"}
        values: 0+10x40
      - series: vllm:request_latency_seconds_count{job="bad", server="e"}
        values: 0+100x40
      - series: vllm:request_errors_total{job="good", server="e", error_type="TimeoutError"}
        values: 0+4x40
      - series: vllm:request_latency_seconds_count{job="good", server="e"}
        values: 0+100x40
    alert_rule_test:
      - {alertname: WarmrouteUpstreamFailing, eval_time: 9m}
      - alertname: WarmrouteUpstreamFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: bad, server: e, severity: warning}
            exp_annotations:
              summary: 10% of attempts at e get no whole reply.

  - name: WarmrouteManyErrors
    interval: 30s
    input_series:
      - series: vllm:request_latency_seconds_count{job="bad", model="m", status="error"}
        values: 0+50x40
      - series: vllm:request_latency_seconds_count{job="bad", model="m", status="success"}
        values: 0+50x40
      - series: vllm:request_latency_seconds_count{job="good", model="m", status="error"}
        values: 0+20x40
      - series: vllm:request_latency_seconds_count{job="good", model="m", status="success"}
        values: 0+80x40
    alert_rule_test:
      - {alertname: WarmrouteManyErrors, eval_time: 9m}
      - alertname: WarmrouteManyErrors
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: bad, model: m, severity: warning}
            exp_annotations:
              summary: 50% of attempts for m break or get a status of 400 or more.

  - name: WarmrouteSlowFirstToken
    interval: 30s
    input_series:
      - series: warmroute_time_to_first_token_seconds_bucket{job="bad", model="m", le="10"}
        values: 0+0x40
      - series: warmroute_time_to_first_token_seconds_bucket{job="bad", model="m", le="30"}
        values: 0+100x40
      - series: warmroute_time_to_first_token_seconds_bucket{job="bad", model="m", le="+Inf"}
        values: 0+100x40
      - series: warmroute_time_to_first_token_seconds_bucket{job="good", model="m", le="10"}
        values: 0+96x40
      - series: warmroute_time_to_first_token_seconds_bucket{job="good", model="m", le="30"}
        values: 0+100x40
      - series: warmroute_time_to_first_token_seconds_bucket{job="good", model="m", le="+Inf"}
        values: 0+100x40
    alert_rule_test:
      - {alertname: WarmrouteSlowFirstToken, eval_time: 9m}
      - alertname: WarmrouteSlowFirstToken
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: bad, model: m, severity: warning}
            exp_annotations:
              summary: One stream in 20 of m waits 29s for its first token.

  - name: WarmrouteQueueOverflowing
    interval: 30s
    input_series:
      - series: warmroute_queue_dropped_total{job="bad", model="m", reason="full"}
        values: 0+1x40
      - series: warmroute_queue_dropped_total{job="burst", model="m", reason="full"}
        values: 0 90x40
      - series: warmroute_queue_dropped_total{job="good", model="m", reason="client_left"}
        values: 0+1x40
    alert_rule_test:
      - {alertname: WarmrouteQueueOverflowing, eval_time: 4m}
      - alertname: WarmrouteQueueOverflowing
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: bad, model: m, severity: critical}
            exp_annotations:
              summary: Requests for m are answered 429. It needs more engines.

  - name: WarmrouteShedding
    interval: 30s
    input_series:
      - series: warmroute_shed_requests_total{job="bad", limit="connections"}
        values: 0+1x60
      - series: warmroute_shed_requests_total{job="burst", limit="connections"}
        values: 0 90x60
    alert_rule_test:
      - {alertname: WarmrouteShedding, eval_time: 4m}
      - alertname: WarmrouteShedding
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: bad, limit: connections, severity: critical}
            exp_annotations:
              summary: Requests are refused at the router's limit on connections.

  - name: WarmrouteConfigRejected
    interval: 30s
    input_series:
      - series: warmroute_config_rejected{job="bad", instance="a"}
        values: 1x40
      - series: warmroute_config_rejected{job="recovered", instance="a"}
        values: 1x2 0x40
    alert_rule_test:
      - {alertname: WarmrouteConfigRejected, eval_time: 4m}
      - alertname: WarmrouteConfigRejected
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: bad, instance: a, severity: warning}
            exp_annotations:
              summary: a runs on an earlier config file. /health says why.

  - name: WarmrouteDiscoveryStale
    interval: 30s
    input_series:
      - series: warmroute_kubernetes_watch_stale{job="bad", instance="a"}
        values: 1x40
      - series: warmroute_kubernetes_watch_stale{job="recovered", instance="a"}
        values: 1x2 0x40
    alert_rule_test:
      - {alertname: WarmrouteDiscoveryStale, eval_time: 1m}
      - alertname: WarmrouteDiscoveryStale
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: bad, instance: a, severity: warning}
            exp_annotations:
              summary: a does not see changes in the cluster. /health says why.

  - name: WarmrouteKvFeedDown
    interval: 30s
    input_series:
      - series: warmroute_kv_feed_state{job="bad", server="e", state="connecting"}
        values: 1x9 stale
      - series: warmroute_kv_feed_state{job="bad", server="e", state="replaying"}
        values: _x10 1x40
      - series: warmroute_kv_feed_state{job="good", server="e", state="live"}
        values: 1x40
    alert_rule_test:
      - {alertname: WarmrouteKvFeedDown, eval_time: 9m}
      - alertname: WarmrouteKvFeedDown
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: bad, server: e, severity: warning}
            exp_annotations:
              summary: A KV feed of e is not live, so its cache is only estimated.

  - name: WarmrouteKvIndexFull
    interval: 30s
    input_series:
      - series: warmroute_kv_refused_blocks_total{job="bad"}
        values: 0+1x60
      - series: warmroute_kv_refused_blocks_total{job="burst"}
        values: 0 90x60
    alert_rule_test:
      - {alertname: WarmrouteKvIndexFull, eval_time: 14m}
      - alertname: WarmrouteKvIndexFull
        eval_time: 17m
        exp_alerts:
          - exp_labels: {job: bad, severity: warning}
            exp_annotations:
              summary: The KV index leaves blocks out. Raise --kv-index-max-blocks.

  - name: WarmrouteTokenizerFailing
    interval: 30s
    input_series:
      - series: warmroute_tokenize_requests_total{job="bad", model="m", outcome="failed"}
        values: 0+10x60
      - series: warmroute_tokenize_requests_total{job="bad", model="m", outcome="timed_out"}
        values: 0+10x60
      - series: warmroute_tokenize_requests_total{job="bad", model="m", outcome="local"}
        values: 0+80x60
      - series: warmroute_tokenize_requests_total{job="good", model="m", outcome="failed"}
        values: 0+9x60
      - series: warmroute_tokenize_requests_total{job="good", model="m", outcome="engine"}
        values: 0+91x60
    alert_rule_test:
      - {alertname: WarmrouteTokenizerFailing, eval_time: 14m}
      - alertname: WarmrouteTokenizerFailing
        eval_time: 17m
        exp_alerts:
          - exp_labels: {job: bad, model: m, severity: warning}
            exp_annotations:
              summary: 20% of requests for m are placed without their tokens.

  - name: WarmrouteStreamsLost
    interval: 30s
    input_series:
      - series: warmroute_streams_lost_total{job="bad", reason="tools"}
        values: 0+1x40
      - series: warmroute_streams_lost_total{job="good", reason="tools"}
        values: 0 2x40
    alert_rule_test:
      - {alertname: WarmrouteStreamsLost, eval_time: 1m}
      - alertname: WarmrouteStreamsLost
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: bad, reason: tools, severity: warning}
            exp_annotations:
              summary: Streams break and cannot be resumed (tools).

  - name: WarmroutePiiUnchecked
    interval: 30s
    input_series:
      - series: vllm_pii_analyzer_errors_total{job="bad", error_type="timed_out"}
        values: 0+1x60
      - series: vllm_pii_analyzer_errors_total{job="burst", error_type="timed_out"}
        values: 0 90x60
    alert_rule_test:
      - {alertname: WarmroutePiiUnchecked, eval_time: 2m}
      - alertname: WarmroutePiiUnchecked
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: bad, error_type: timed_out, severity: critical}
            exp_annotations:
              summary: Requests cannot be checked for PII (timed_out).

  - name: WarmrouteCallbacksFailing
    interval: 30s
    input_series:
      - series: warmroute_callbacks_total{job="bad", event="pre_request", result="failed"}
        values: 0+10x40
      - series: warmroute_callbacks_total{job="bad", event="pre_request", result="passed"}
        values: 0+90x40
      - series: warmroute_callbacks_total{job="good", event="pre_request", result="failed"}
        values: 0+4x40
      - series: warmroute_callbacks_total{job="good", event="pre_request", result="answered"}
        values: 0+96x40
    alert_rule_test:
      - {alertname: WarmrouteCallbacksFailing, eval_time: 4m}
      - alertname: WarmrouteCallbacksFailing
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: bad, event: pre_request, severity: critical}
            exp_annotations:
              summary: 10% of pre_request callbacks fail.

  - name: WarmrouteEmbeddingsFailing
    interval: 30s
    input_series:
      - series: warmroute_semantic_cache_embeddings_total{job="bad", outcome="failed"}
        values: 0+20x40
      - series: warmroute_semantic_cache_embeddings_total{job="bad", outcome="local"}
        values: 0+80x40
      - series: warmroute_semantic_cache_embeddings_total{job="good", outcome="failed"}
        values: 0+9x40
      - series: warmroute_semantic_cache_embeddings_total{job="good", outcome="unreadable"}
        values: 0+91x40
    alert_rule_test:
      - {alertname: WarmrouteEmbeddingsFailing, eval_time: 14m}
      - alertname: WarmrouteEmbeddingsFailing
        eval_time: 17m
        exp_alerts:
          - exp_labels: {job: bad, severity: warning}
            exp_annotations:
              summary: 20% of chats pass the semantic cache by for want of an embedding.

  - name: WarmrouteBatchesStalled
    interval: 30s
    input_series:
      - series: warmroute_batches_unfinished{job="bad", instance="a"}
        values: 1x80
      - series: warmroute_batch_lines_total{job="bad", instance="a", outcome="completed"}
        values: 7+0x80
      - series: warmroute_batches_unfinished{job="busy", instance="a"}
        values: 1x80
      - series: warmroute_batch_lines_total{job="busy", instance="a", outcome="completed"}
        values: 7+1x80
      - series: warmroute_batches_unfinished{job="idle", instance="a"}
        values: 0x80
      - series: warmroute_batch_lines_total{job="idle", instance="a", outcome="completed"}
        values: 7+0x80
    alert_rule_test:
      - {alertname: WarmrouteBatchesStalled, eval_time: 29m}
      - alertname: WarmrouteBatchesStalled
        eval_time: 32m
        exp_alerts:
          - exp_labels: {job: bad, instance: a, severity: warning}
            exp_annotations:
              summary: a has unfinished batches, and finishes no line.

  - name: WarmrouteSpansDropped
    interval: 30s
    input_series:
      - series: warmroute_otel_spans_dropped_total{job="bad", reason="undelivered"}
        values: 0+1x60
      - series: warmroute_otel_spans_dropped_total{job="burst", reason="undelivered"}
        values: 0 90x60
    alert_rule_test:
      - {alertname: WarmrouteSpansDropped, eval_time: 14m}
      - alertname: WarmrouteSpansDropped
        eval_time: 17m
        exp_alerts:
          - exp_labels: {job: bad, reason: undelivered, severity: warning}
            exp_annotations:
              summary: Spans do not reach the collector (undelivered).

  - name: WarmrouteStateStoreDown
    interval: 30s
    input_series:
      - series: warmroute_state_store_up{job="bad", instance="a"}
        values: 0x40
      - series: warmroute_state_store_up{job="recovered", instance="a"}
        values: 0x2 1x40
    alert_rule_test:
      - {alertname: WarmrouteStateStoreDown, eval_time: 4m}
      - alertname: WarmrouteStateStoreDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: bad, instance: a, severity: warning}
            exp_annotations:
              summary: a cannot use the state store, and places requests alone.
