{{- with .Values.serviceAccount }}
{{- if .create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "firstword.serviceAccount" $ | quote }}
  labels: {{ include "firstword.labels" $ | nindent 4 }}
  annotations: {{ toYaml (.annotations | default dict) | nindent 4 }}
{{- end }}
{{- end }}
