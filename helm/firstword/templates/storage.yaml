apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "firstword.name" . }}-ray
  labels: {{ include "firstword.labels" . | nindent 4 }}
data:
  # Without this file Ray asks cloud metadata addresses where it runs.
  ray_bootstrap_config.yaml: "{}"
{{- if and .Values.storage.enabled (not .Values.storage.existingClaim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "firstword.name" . }}
  labels: {{ include "firstword.labels" . | nindent 4 }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [ReadWriteMany]
  {{- with .Values.storage.storageClass }}
  storageClassName: {{ . | quote }}
  {{- end }}
  resources:
    requests: {storage: {{ .Values.storage.size | quote }}}
{{- end }}
