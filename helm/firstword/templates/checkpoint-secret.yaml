{{- /* Kept across upgrades, so that the new cluster takes the old one's checkpoints. */ -}}
{{- $name := printf "%s-checkpoints" (include "firstword.name" .) -}}
{{- $kept := dig "data" "secret" "" (lookup "v1" "Secret" .Release.Namespace $name) -}}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{ include "firstword.labels" . | nindent 4 }}
data:
  secret: {{ $kept | default (randAlphaNum 48 | b64enc) | quote }}
