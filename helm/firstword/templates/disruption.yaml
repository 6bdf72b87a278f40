{{- if .Values.podDisruptionBudget.enabled }}
{{- range $name, $pool := include "firstword.pools" . | fromYaml }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "firstword.name" $ }}-{{ $name }}
  labels: {{ include "firstword.labels" $ | nindent 4 }}
spec:
  # Not maxUnavailable: a RayCluster has no scale subresource to count from.
  minAvailable: {{ sub $pool.min 1 }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "firstword.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $name | quote }}
{{- end }}
{{- end }}
