{{- $labels := merge (include "firstword.labels" . | fromYaml) .Values.monitoring.labels }}
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "firstword.name" . }}
  labels: {{ toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "firstword.selector" . | nindent 6 }}
      app.kubernetes.io/component: public
  endpoints:
    - port: http
      interval: 15s
      {{- if (include "firstword.settings" . | fromYaml).tls }}
      scheme: https
      tlsConfig: {insecureSkipVerify: true}  # Pods are scraped by address, which no certificate names.
      {{- end }}
{{- end }}
{{- if .Values.monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "firstword.name" . }}
  labels: {{ toYaml $labels | nindent 4 }}
spec: {{ .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "firstword.name" . }}-dashboard
  labels: {{ merge (dict "grafana_dashboard" "1") $labels | toYaml | nindent 4 }}
data:
  firstword.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
