{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "firstword.name" . }}
  labels: {{ include "firstword.labels" . | nindent 4 }}
spec:
  podSelector: {{ include "firstword.podSelector" (dict "root" .) | nindent 4 }}
  policyTypes: [Ingress]
  ingress:
    # Ray's and the stages' ports are for this release's own pods.
    - from:
        - podSelector: {{ include "firstword.podSelector" (dict "root" .) | nindent 12 }}
    {{- with .Values.networkPolicy.operator }}
    - from: {{ toYaml . | nindent 8 }}
      ports: [{port: dashboard}]
    {{- end }}
    - ports: [{port: grpc}, {port: http}]
      {{- with .Values.networkPolicy.clients }}
      from:
        {{- toYaml . | nindent 8 }}
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: firstword-test
              app.kubernetes.io/instance: {{ $.Release.Name | quote }}
      {{- end }}
{{- end }}
