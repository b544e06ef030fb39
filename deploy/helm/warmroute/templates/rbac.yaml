{{- if and .Values.rbac.create (ne .Values.engines.discovery "static") -}}
{{- $byService := eq .Values.engines.discovery "service-name" -}}
{{- /* Releases of one name in several namespaces may watch the same engines. */ -}}
{{- $name := printf "%s.%s" (include "warmroute.name" .) .Release.Namespace -}}
{{- range splitList "," (include "warmroute.engineNamespace" .) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ trim . | quote }}
  labels: {{- include "warmroute.labels" $ | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [{{ ternary "services, endpoints" "pods" $byService }}]
    verbs: [list, watch]
  {{- if $.Values.picker.enabled }}
  - apiGroups: [inference.networking.k8s.io]
    resources: [inferencepools]
    verbs: [list, watch]
  - apiGroups: [llm-d.ai, inference.networking.x-k8s.io]
    resources: [inferenceobjectives, inferencemodelrewrites]
    verbs: [list, watch]
  {{- end }}
  {{- if $.Values.rbac.labelSleepingEngines }}
  - apiGroups: [""]
    resources: [{{ ternary "services" "pods" $byService }}]
    verbs: [patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ trim . | quote }}
  labels: {{- include "warmroute.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "warmroute.account" $ | quote }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- end }}
