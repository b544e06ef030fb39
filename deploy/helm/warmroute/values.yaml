image:
  # Required: where you pushed the image of the project's Dockerfile.
  repository: ""
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

engines:
  # pod-ip, service-name, or static with flags.static-backends.
  discovery: pod-ip
  # Required unless static. Whatever it matches is sent the engines' key.
  selector: ""
  # Empty means the release's. Several go between commas, and a Role is made in each.
  namespace: ""
  # For pods that serve several, a string with commas.
  port: 8000
  # A Secret whose entry `key` becomes VLLM_API_KEY.
  keySecret:
    name: ""
    key: vllmApiKey

# Any other flag of `warmroute --help`, without its dashes:
#   routing-logic: session
#   expected-models: [llama-8b, e5-small]
#   resume-streams: true
flags: {}
# For flags that repeat, such as --tokenizer.
extraArgs: []

# Makes the router the endpoint picker of an InferencePool, for a gateway to ask. The pool selects
# the pods of engines.selector and engines.port, in the release's namespace.
picker:
  enabled: false
  # Empty means the release's name.
  poolName: ""
  # False uses a pool that exists, which then says which pods are the engines.
  createPool: true
  # What the gateway does when the picker is down: FailClose or FailOpen.
  failureMode: FailClose

# Unused with autoscaling.
replicas: 1
autoscaling:
  enabled: false
  minReplicas: 1
  maxReplicas: 3
  targetCPUUtilizationPercentage: 80
# The Valkey or Redis through which replicas share their load, such as redis://valkey:6379.
state:
  url: ""
  # For a URL with a password: a Secret whose entry `key` is the whole URL.
  urlSecret:
    name: ""
    key: url

# The pod's grace period is these two and 5 s.
drain:
  delaySeconds: 5
  timeoutSeconds: 120

disruptionBudget:
  enabled: true
  maxUnavailable: 1

rbac:
  create: true
  # Adds the right to patch, with which the router labels an engine that it puts to sleep. Other
  # replicas then learn of that at once. Kubernetes cannot narrow the right to labels.
  labelSleepingEngines: false

serviceAccount:
  # An account that exists. Empty makes one.
  existing: ""
  annotations: {}

service:
  type: ClusterIP
  port: 80
  annotations: {}

# Without clientKeysSecret, whoever passes one of these two can also load adapters into the engines.
ingress:
  enabled: false
  className: ""
  annotations: {}
  # Empty means every host.
  hosts: []
  paths: [/v1]
  tls: []
# It leads to the pool if picker.enabled is set, and otherwise to the Service.
httpRoute:
  enabled: false
  # Required, such as [{name: my-gateway}].
  parentRefs: []
  hostnames: []
  annotations: {}
  paths: [/v1]

# For the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}

# A Secret of type kubernetes.io/tls. The router then speaks HTTPS only.
tlsSecret: ""
# A Secret whose entry keys.yaml is the file of client keys.
clientKeysSecret: ""
# A PersistentVolumeClaim for files, batches, the semantic cache and tokenizers. It needs one
# replica, and an upgrade then stops the old pod first.
storageClaim: ""

resources:
  requests:
    cpu: 500m
    memory: 512Mi
  limits:
    memory: 2Gi

podSecurityContext:
  runAsNonRoot: true
  fsGroup: 10001
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

env: []
volumes: []
volumeMounts: []
podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
