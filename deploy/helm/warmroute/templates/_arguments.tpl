{{/* As JSON, a large number keeps all its digits. */}}
{{- define "warmroute.text" -}}
{{- if kindIs "slice" . -}}
  {{- range $index, $item := . }}{{ if $index }},{{ end }}{{ include "warmroute.text" $item }}{{ end -}}
{{- else -}}
  {{- ternary . (toJson .) (kindIs "string" .) -}}
{{- end -}}
{{- end -}}

{{/* The ports of the LMCache controller that the flags name, as a YAML map. */}}
{{- define "warmroute.lmcachePorts" -}}
{{- range $name, $flag := dict "lmcache" "port" "lmcache-reply" "reply-port" "lmcache-beat" "heartbeat-port" }}
{{- with get $.Values.flags (print "lmcache-controller-" $flag) }}
{{ $name }}: {{ int . }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "warmroute.arguments" -}}
{{- $values := .Values -}}

{{/* The probes, the Role, the mounts and the grace period must agree with these flags. */}}
{{- $owners := dict
  "port" "service.port" "drain-delay" "drain.delaySeconds" "drain-timeout" "drain.timeoutSeconds"
  "k8s-service-discovery-type" "engines.discovery" "k8s-namespace" "engines.namespace"
  "k8s-label-selector" "engines.selector" "k8s-port" "engines.port" "state-url" "state.url"
  "grpc-port" "picker.enabled" "pool-name" "picker.poolName"
  "tls-cert-file" "tlsSecret" "tls-key-file" "tlsSecret" -}}
{{- range $flag, $owner := $owners -}}
  {{- if hasKey $values.flags $flag }}{{ fail (printf "set %s in place of flags.%s" $owner $flag) }}{{ end -}}
{{- end -}}

{{- $flags := dict "port" 8000 "drain-delay" $values.drain.delaySeconds
  "drain-timeout" $values.drain.timeoutSeconds "file-storage-path" "/var/lib/warmroute/files" -}}

{{- if $values.picker.enabled -}}
  {{- if or (ne $values.engines.discovery "pod-ip") (ne (include "warmroute.engineNamespace" .) .Release.Namespace) -}}
    {{- fail "picker.enabled needs engines that are pods in the release's namespace" -}}
  {{- end -}}
  {{- $flags = merge $flags (dict "pool-name" (include "warmroute.pool" .) "pool-namespace" .Release.Namespace) -}}
{{- else if ne $values.engines.discovery "static" -}}
  {{- $flags = merge $flags (dict
    "service-discovery" "k8s" "k8s-service-discovery-type" $values.engines.discovery
    "k8s-namespace" (include "warmroute.engineNamespace" .) "k8s-port" $values.engines.port
    "k8s-label-selector" (required "set engines.selector to the labels of your engines" $values.engines.selector)) -}}
{{- end -}}

{{- if and $values.state.url (not $values.state.urlSecret.name) -}}
  {{- $_ := set $flags "state-url" $values.state.url -}}
{{- end -}}

{{- if $values.tlsSecret -}}
  {{- $_ := set $flags "tls-cert-file" "/etc/warmroute/tls/tls.crt" -}}
  {{- $_ := set $flags "tls-key-file" "/etc/warmroute/tls/tls.key" -}}
{{- end -}}
{{- if $values.clientKeysSecret -}}
  {{- $_ := set $flags "client-keys-file" "/etc/warmroute/client-keys/keys.yaml" -}}
{{- end -}}
{{- if include "warmroute.lmcachePorts" . | trim -}}
  {{- $_ := set $flags "lmcache-advertised-host" (printf "%s.%s.svc" (include "warmroute.name" .) .Release.Namespace) -}}
{{- end -}}

{{- range $flag, $value := $values.flags }}{{ $_ := set $flags $flag $value }}{{ end -}}
{{- range $flag, $value := $flags -}}
  {{- if kindIs "bool" $value -}}
    {{- if $value }}
- --{{ $flag }}
    {{- end -}}
  {{- else if not (kindIs "invalid" $value) }}
- {{ printf "--%s=%s" $flag (include "warmroute.text" $value) | quote }}
  {{- end -}}
{{- end -}}
{{- range $values.extraArgs }}
- {{ include "warmroute.text" . | quote }}
{{- end -}}
{{- end -}}
