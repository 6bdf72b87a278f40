{{- if .Values.gateway.enabled }}
{{- $settings := include "firstword.settings" . | fromYaml }}
{{- if not (and .Values.gateway.parentRefs (or .Values.gateway.grpcHost .Values.gateway.httpHost)) }}
{{- fail "gateway.enabled needs gateway.parentRefs, and gateway.grpcHost or gateway.httpHost" }}
{{- end }}
{{- range $port, $host := dict "grpc" .Values.gateway.grpcHost "http" .Values.gateway.httpHost }}
{{- if $host }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: {{ upper $port }}Route
metadata:
  name: {{ include "firstword.name" $ }}
  labels: {{ include "firstword.labels" $ | nindent 4 }}
spec:
  parentRefs: {{ toYaml $.Values.gateway.parentRefs | nindent 4 }}
  hostnames: [{{ $host | quote }}]
  rules:
    - backendRefs:
        - {name: {{ include "firstword.name" $ }}, port: {{ get $settings (print $port "_port") }}}
      {{- if eq $port "http" }}
      matches:
        {{- range $.Values.publicPaths }}
        - path: {type: {{ hasSuffix "/" . | ternary "Exact" "PathPrefix" }}, value: {{ . | quote }}}
        {{- end }}
      timeouts: {request: 0s}  # None. A GRPCRoute has no such field.
      {{- end }}
{{- end }}
{{- end }}
{{- end }}
