{{- if .Values.serviceMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "warmroute.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "warmroute.labels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "warmroute.selector" . | nindent 6 }}
  endpoints:
    - port: {{ include "warmroute.servicePort" . }}
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
      {{- with .Values.tlsSecret }}
      scheme: https
      # Pods are scraped by their IPs, which the certificate does not name.
      tlsConfig: {insecureSkipVerify: true}
      {{- end }}
{{- end }}
