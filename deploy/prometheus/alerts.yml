# A set of replicas is one job in one namespace. No rule names a job: routers are told from engines
# by warmroute_client_connections, which every router has.
groups:
  - name: warmroute-serving
    rules:
      - alert: WarmrouteDown
        expr: |
          group by (namespace, job) (last_over_time(warmroute_client_connections[1d]))
          unless group by (namespace, job) (warmroute_client_connections)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of {{ $labels.job }} can be scraped.

      - alert: WarmrouteReplicaDown
        expr: up == 0 and on (job, instance) last_over_time(warmroute_client_connections[1d])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The replica {{ $labels.instance }} cannot be scraped.

      # A fleet that was scaled to zero is no fault while nobody asks, nor is one of only providers.
      - alert: WarmrouteNoEngines
        expr: |
          sum by (namespace, job) (rate(vllm:num_incoming_requests_total[2m])) > 0
          and group by (namespace, job) (last_over_time(vllm:healthy_pods_total[1d]))
          unless group by (namespace, job) (vllm:healthy_pods_total)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Requests arrive at {{ $labels.job }}, and no engine is in service.

      - alert: WarmrouteEngineEjected
        expr: max by (namespace, job) (warmroute_engines_ejected) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} of the engines keep failing. The router's log names them."

      - alert: WarmrouteUpstreamFailing
        expr: |
          sum by (namespace, job, server) (rate(vllm:request_errors_total[5m]))
          / sum by (namespace, job, server) (rate(vllm:request_latency_seconds_count[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of attempts at {{ $labels.server }} get no whole reply."

      - alert: WarmrouteManyErrors
        expr: |
          sum by (namespace, job, model) (rate(vllm:request_latency_seconds_count{status="error"}[5m]))
          / sum by (namespace, job, model) (rate(vllm:request_latency_seconds_count[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of attempts for {{ $labels.model }} break or get a status of 400 or more."

      - alert: WarmrouteSlowFirstToken
        expr: |
          histogram_quantile(0.95, sum by (namespace, job, model, le) (
            rate(warmroute_time_to_first_token_seconds_bucket[5m]))) > 10
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One stream in 20 of {{ $labels.model }} waits {{ $value | humanizeDuration }} for its first token.

      - alert: WarmrouteQueueOverflowing
        expr: |
          sum by (namespace, job, model) (
            rate(warmroute_queue_dropped_total{reason!="client_left"}[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Requests for {{ $labels.model }} are answered 429. It needs more engines.

      - alert: WarmrouteShedding
        expr: sum by (namespace, job, limit) (rate(warmroute_shed_requests_total[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Requests are refused at the router's limit on {{ $labels.limit }}.

  - name: warmroute-routing
    rules:
      - alert: WarmrouteConfigRejected
        expr: warmroute_config_rejected == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} runs on an earlier config file. /health says why."

      - alert: WarmrouteDiscoveryStale
        expr: warmroute_kubernetes_watch_stale == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not see changes in the cluster. /health says why."

      - alert: WarmrouteKvFeedDown
        expr: group by (namespace, job, server) (warmroute_kv_feed_state{state!="live"})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A KV feed of {{ $labels.server }} is not live, so its cache is only estimated.

      - alert: WarmrouteKvIndexFull
        expr: sum by (namespace, job) (rate(warmroute_kv_refused_blocks_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The KV index leaves blocks out. Raise --kv-index-max-blocks.

      - alert: WarmrouteTokenizerFailing
        expr: |
          sum by (namespace, job, model) (
            rate(warmroute_tokenize_requests_total{outcome=~"failed|timed_out"}[5m]))
          / sum by (namespace, job, model) (rate(warmroute_tokenize_requests_total[5m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests for {{ $labels.model }} are placed without their tokens."

  # These are silent while their features are off.
  - name: warmroute-features
    rules:
      - alert: WarmrouteStreamsLost
        expr: sum by (namespace, job, reason) (increase(warmroute_streams_lost_total[15m])) > 5
        labels: {severity: warning}
        annotations:
          summary: Streams break and cannot be resumed ({{ $labels.reason }}).

      - alert: WarmroutePiiUnchecked
        expr: sum by (namespace, job, error_type) (rate(vllm_pii_analyzer_errors_total[2m])) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: Requests cannot be checked for PII ({{ $labels.error_type }}).

      - alert: WarmrouteCallbacksFailing
        expr: |
          sum by (namespace, job, event) (
            rate(warmroute_callbacks_total{result=~"failed|dropped"}[5m]))
          / sum by (namespace, job, event) (rate(warmroute_callbacks_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.event }} callbacks fail."

      - alert: WarmrouteEmbeddingsFailing
        expr: |
          sum by (namespace, job) (
            rate(warmroute_semantic_cache_embeddings_total{outcome="failed"}[5m]))
          / sum by (namespace, job) (rate(warmroute_semantic_cache_embeddings_total[5m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of chats pass the semantic cache by for want of an embedding."

      - alert: WarmrouteBatchesStalled
        expr: |
          sum by (namespace, job, instance) (warmroute_batches_unfinished) > 0
          and sum by (namespace, job, instance) (rate(warmroute_batch_lines_total[5m])) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has unfinished batches, and finishes no line."

      - alert: WarmrouteSpansDropped
        expr: sum by (namespace, job, reason) (rate(warmroute_otel_spans_dropped_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Spans do not reach the collector ({{ $labels.reason }}).

      - alert: WarmrouteStateStoreDown
        expr: warmroute_state_store_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot use the state store, and places requests alone."
