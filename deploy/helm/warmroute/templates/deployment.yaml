{{- $values := .Values -}}
{{- if gt (int (include "warmroute.mostReplicas" .)) 1 -}}
  {{- if $values.storageClaim }}{{ fail "storageClaim needs replicas: 1, since routers cannot share a folder" }}{{ end -}}
  {{- if get $values.flags "enable-batch-api" }}{{ fail "flags.enable-batch-api needs replicas: 1, since each router keeps its own files" }}{{ end -}}
{{- end -}}
{{- $health := dict "path" "/health" "port" "http" "scheme" (ternary "HTTP" "HTTPS" (empty $values.tlsSecret)) -}}
{{- $secretFolders := dict "tls" $values.tlsSecret "client-keys" $values.clientKeysSecret -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "warmroute.metadata" . | nindent 2 }}
spec:
  {{- if not $values.autoscaling.enabled }}
  replicas: {{ $values.replicas }}
  {{- end }}
  selector:
    matchLabels: {{- include "warmroute.selector" . | nindent 6 }}
  strategy:
    {{- if $values.storageClaim }}
    type: Recreate
    {{- else }}
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
    {{- end }}
  template:
    metadata:
      labels: {{- merge (include "warmroute.labels" . | fromYaml) $values.podLabels | toYaml | nindent 8 }}
      {{- with $values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "warmroute.account" . | quote }}
      automountServiceAccountToken: {{ ne $values.engines.discovery "static" }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add $values.drain.delaySeconds $values.drain.timeoutSeconds 5 }}
      securityContext: {{- toYaml $values.podSecurityContext | nindent 8 }}
      {{- with $values.image.pullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- range $key, $value := pick $values "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with $value }}
      {{ $key }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "warmroute.selector" . | nindent 14 }}
      containers:
        - name: router
          image: "{{ required "set image.repository to where you pushed the image" $values.image.repository }}:{{ include "warmroute.text" ($values.image.tag | default .Chart.AppVersion) }}"
          imagePullPolicy: {{ $values.image.pullPolicy }}
          args: {{- include "warmroute.arguments" . | trim | nindent 12 }}
          env:
            {{- range $variable, $secret := dict "VLLM_API_KEY" $values.engines.keySecret "WARMROUTE_STATE_URL" $values.state.urlSecret }}
            {{- if $secret.name }}
            - name: {{ $variable }}
              valueFrom:
                secretKeyRef: {{ toJson $secret }}
            {{- end }}
            {{- end }}
            {{- with $values.env }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - {name: http, containerPort: 8000}
            {{- if $values.picker.enabled }}
            - {name: grpc, containerPort: 9002}
            {{- end }}
            {{- range $name, $port := include "warmroute.lmcachePorts" . | fromYaml }}
            - {name: {{ $name }}, containerPort: {{ $port }}}
            {{- end }}
          # A router may first have to fetch a model for its semantic cache.
          startupProbe:
            httpGet: {{ toJson $health }}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {{ toJson (merge (dict "path" "/ready") $health) }}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {{ toJson $health }}
            periodSeconds: 10
            timeoutSeconds: 5
          resources: {{- toYaml $values.resources | nindent 12 }}
          securityContext: {{- toYaml $values.securityContext | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/warmroute}
            - {name: tmp, mountPath: /tmp}
            {{- range $folder, $secret := $secretFolders }}
            {{- if $secret }}
            - {name: {{ $folder }}, mountPath: /etc/warmroute/{{ $folder }}, readOnly: true}
            {{- end }}
            {{- end }}
            {{- with $values.volumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: data
          {{- if $values.storageClaim }}
          persistentVolumeClaim: {claimName: {{ quote $values.storageClaim }}}
          {{- else }}
          emptyDir: {}
          {{- end }}
        - {name: tmp, emptyDir: {}}
        {{- range $folder, $secret := $secretFolders }}
        {{- if $secret }}
        - {name: {{ $folder }}, secret: {secretName: {{ quote $secret }}}}
        {{- end }}
        {{- end }}
        {{- with $values.volumes }}{{ toYaml . | nindent 8 }}{{ end }}
