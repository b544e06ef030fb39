apiVersion: v1
kind: Service
metadata: {{- include "warmroute.metadata" . | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "warmroute.selector" . | nindent 4 }}
  ports:
    - name: {{ include "warmroute.servicePort" . }}
      port: {{ .Values.service.port }}
      targetPort: http
    {{- if .Values.picker.enabled }}
    {{- if ne .Values.service.type "ClusterIP" }}
      {{- fail "picker.enabled needs service.type: ClusterIP, since only the gateway should reach it" }}
    {{- end }}
    - name: grpc-ext-proc
      port: 9002
      targetPort: grpc
      appProtocol: http2
    {{- end }}
    {{- range $name, $port := include "warmroute.lmcachePorts" . | fromYaml }}
    {{- if ne $.Values.service.type "ClusterIP" }}
      {{- fail "the LMCache ports need service.type: ClusterIP, since they have no authentication" }}
    {{- end }}
    - name: {{ $name }}
      port: {{ $port }}
      targetPort: {{ $name }}
    {{- end }}
