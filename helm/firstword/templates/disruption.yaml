{{- if .Values.podDisruptionBudget.enabled }}
{{- $kept := dict }}
{{- range $name, $pool := include "firstword.pools" . | fromYaml }}{{ $_ := set $kept $name (sub $pool.min 1) }}{{ end }}
{{- if .Values.podDisruptionBudget.protectHead }}{{ $_ := set $kept "head" 1 }}{{ end }}
{{- range $name, $count := $kept }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "firstword.name" $ }}-{{ $name }}
  labels: {{ include "firstword.labels" $ | nindent 4 }}
spec:
  # Not maxUnavailable: a RayCluster has no scale subresource to count from.
  minAvailable: {{ $count }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {{ include "firstword.podSelector" (dict "root" $ "pool" $name) | nindent 4 }}
{{- end }}
{{- end }}
