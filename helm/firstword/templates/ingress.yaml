{{- if .Values.ingress.enabled }}
{{- $settings := include "firstword.settings" . | fromYaml }}
{{- if not (or .Values.ingress.grpcHost .Values.ingress.httpHost) }}
{{- fail "ingress.enabled needs ingress.grpcHost or ingress.httpHost" }}
{{- end }}
{{- range $port, $host := dict "grpc" .Values.ingress.grpcHost "http" .Values.ingress.httpHost }}
{{- if $host }}
{{- $nginx := dict "backend-protocol" (print (upper $port) (empty $settings.tls | ternary "" "S")) "proxy-read-timeout" "3600" "proxy-send-timeout" "3600" "proxy-buffering" "off" "proxy-request-buffering" "off" "proxy-body-size" "0" }}
{{- $annotations := dict }}
{{- range $key, $value := $nginx }}{{ $_ := set $annotations (print "nginx.ingress.kubernetes.io/" $key) $value }}{{ end }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ include "firstword.name" $ }}-{{ $port }}
  labels: {{ include "firstword.labels" $ | nindent 4 }}
  annotations: {{ mergeOverwrite $annotations $.Values.ingress.annotations | toYaml | nindent 4 }}
spec:
  ingressClassName: {{ $.Values.ingress.className | quote }}
  {{- with $.Values.ingress.tlsSecret }}
  tls:
    - {hosts: [{{ $host | quote }}], secretName: {{ . | quote }}}
  {{- end }}
  rules:
    - host: {{ $host | quote }}
      http:
        paths:
          {{- range eq $port "http" | ternary $.Values.publicPaths (list "/") }}
          - path: {{ . | quote }}
            pathType: {{ and (eq $port "http") (hasSuffix "/" .) | ternary "Exact" "Prefix" }}
            backend:
              service: {name: {{ include "firstword.name" $ }}, port: {name: {{ $port }}}}
          {{- end }}
{{- end }}
{{- end }}
{{- end }}
