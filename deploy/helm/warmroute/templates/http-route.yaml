{{- if .Values.httpRoute.enabled -}}
{{- if not .Values.httpRoute.parentRefs }}{{ fail "set httpRoute.parentRefs to your Gateway" }}{{ end -}}
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {{- include "warmroute.metadata" . | nindent 2 }}
  {{- with .Values.httpRoute.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  parentRefs: {{ toJson .Values.httpRoute.parentRefs }}
  hostnames: {{ toJson .Values.httpRoute.hostnames }}
  rules:
    - matches:
        {{- range .Values.httpRoute.paths }}
        - path: {type: PathPrefix, value: {{ quote . }}}
        {{- end }}
      # A gateway's usual limit would cut long answers.
      timeouts: {request: 0s}
      backendRefs:
        {{- if .Values.picker.enabled }}
        - group: inference.networking.k8s.io
          kind: InferencePool
          name: {{ include "warmroute.pool" . | quote }}
        {{- else }}
        - name: {{ include "warmroute.name" . }}
          port: {{ .Values.service.port }}
        {{- end }}
{{- end }}
