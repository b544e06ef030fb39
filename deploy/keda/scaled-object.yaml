# Scales the engines of the model `llama`, from zero, by the requests that run or wait in the
# engines and in the routers. Give the routers --expected-models llama --queue-wait-for-engine 10m.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: llama
spec:
  scaleTargetRef:
    name: llama
  minReplicaCount: 0
  maxReplicaCount: 8
  cooldownPeriod: 600
  triggers:
    # The threshold is the number of requests that one engine should have.
    - type: prometheus
      metadata:
        serverAddress: http://prometheus-operated.monitoring.svc:9090
        query: sum({__name__=~"vllm:num_requests_(running|waiting)", model_name="llama"})
        threshold: "32"
    # Keeps one engine while requests come, even if each has ended before the next scrape.
    - type: prometheus
      metadata:
        serverAddress: http://prometheus-operated.monitoring.svc:9090
        query: sum(rate(vllm:num_incoming_requests_total{model="llama"}[2m])) > bool 0
        threshold: "1"
