{{- if and .Values.picker.enabled .Values.picker.createPool -}}
apiVersion: inference.networking.k8s.io/v1
kind: InferencePool
metadata:
  name: {{ include "warmroute.pool" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "warmroute.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- range splitList "," (required "set engines.selector to the labels of your engines" .Values.engines.selector) }}
      {{- if not (regexMatch "^[^=!]+==?[^=]*$" .) }}
        {{- fail "an InferencePool takes only KEY=VALUE in engines.selector" }}
      {{- end }}
      {{ splitList "=" . | first | trim | quote }}: {{ splitList "=" . | last | trim | quote }}
      {{- end }}
  targetPorts:
    {{- range splitList "," (include "warmroute.text" .Values.engines.port) }}
    - number: {{ . }}
    {{- end }}
  endpointPickerRef:
    name: {{ include "warmroute.name" . }}
    port: {number: 9002}
    failureMode: {{ .Values.picker.failureMode }}
{{- end }}
