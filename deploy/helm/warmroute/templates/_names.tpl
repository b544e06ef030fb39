{{- define "warmroute.name" -}}
{{- $name := ternary .Release.Name (print .Release.Name "-warmroute") (contains "warmroute" .Release.Name) -}}
{{- $name | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "warmroute.account" -}}
{{- .Values.serviceAccount.existing | default (include "warmroute.name" .) -}}
{{- end -}}

{{- define "warmroute.engineNamespace" -}}
{{- .Values.engines.namespace | default .Release.Namespace -}}
{{- end -}}

{{- define "warmroute.selector" -}}
app.kubernetes.io/name: warmroute
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "warmroute.labels" -}}
{{ include "warmroute.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "warmroute.metadata" -}}
name: {{ include "warmroute.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "warmroute.labels" . | nindent 2 }}
{{- end -}}

{{- define "warmroute.pool" -}}
{{- .Values.picker.poolName | default .Release.Name -}}
{{- end -}}

{{- define "warmroute.servicePort" -}}
{{- ternary "http" "https" (empty .Values.tlsSecret) -}}
{{- end -}}

{{- define "warmroute.mostReplicas" -}}
{{- ternary .Values.autoscaling.maxReplicas .Values.replicas .Values.autoscaling.enabled -}}
{{- end -}}
